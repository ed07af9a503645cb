import os

from django.db import models
from vacancy_check.django import VacancyValidator

is_free = VacancyValidator(os.environ["VACANCY_URL"], token="secret-token\n")


class Member(models.Model):
    """The users table again, with the validator on its field."""

    username = models.CharField(max_length=150, unique=True, validators=[is_free])

    class Meta:
        managed = False
        db_table = "auth_user"


class Team(models.Model):
    name = models.CharField(max_length=30, validators=[is_free])
