from django.test import TestCase

from .models import Team


class OffSwitchTest(TestCase):
    def test_a_name_in_production_is_free_here(self):
        team = Team(name="paypal")
        team.full_clean()
        team.save()
        self.assertEqual(Team.objects.count(), 1)
