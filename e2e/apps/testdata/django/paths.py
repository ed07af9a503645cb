"""Each way in which Django stores a name. It runs in `app.py shell`, beside the users paypal and alice, with admin reserved."""

from unittest import TestCase

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from rest_framework import serializers
from teams.models import Member, is_free

check = TestCase()

alice = Member.objects.get(username="alice")
alice.full_clean()
alice.username = "Alice"
alice.full_clean()
alice.save()
for name in ("paypa1", "admin", "a\ud800"):
    alice.username = name
    check.assertRaises(ValidationError, alice.clean_fields)
    check.assertRaises(ValidationError, alice.save)


class Profile(serializers.ModelSerializer):
    class Meta:
        model = Member
        fields = ("username",)


alice.refresh_from_db()
check.assertEqual([Profile(alice, {"username": name}).is_valid() for name in ("Alice", "alice", "paypa1")], [True, True, False])
check.assertFalse(Profile(data={"username": "ALICE"}).is_valid())
is_free("ALICE", exclude=alice.pk)
check.assertEqual(is_free.status("a\ud800"), "invalid")

is_free.guard()
check.assertRaises(ValidationError, User.objects.create_user, "paypa1")
User.objects.create_user("scripted").save()
