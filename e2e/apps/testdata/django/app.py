"""A Django application, run as manage.py is. It has its signup form once for each mode."""

import os
import sys
from urllib.parse import parse_qsl, urlsplit

import django
from django.conf import settings
from django.core.management import execute_from_command_line

url = urlsplit(os.environ["DATABASE_URL"])
database = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "teams"],
    VACANCY_ENABLED="test" not in sys.argv,
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "OPTIONS": dict(parse_qsl(url.query)), **database}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
)
django.setup()


def routes():
    from django.contrib.auth.forms import UserCreationForm
    from django.http import JsonResponse
    from django.urls import path
    from vacancy_check.django import VacancyValidator

    def validator(**more):
        return VacancyValidator(os.environ["VACANCY_URL"], timeout=5, on_unchecked=lambda name, _: print("to review:", name, flush=True), **more)

    validators = {
        "own": [],
        "with": [validator()],
        "shadow": [validator(shadow=True)],
        "review": [validator(on_lookalike=lambda _: True)],
        "closed": [validator(fail_closed=True)],
    }

    async def live(request):
        is_free, name = validators["with"][0], request.GET["name"]
        return JsonResponse({"statuses": [is_free.status(name), await is_free.astatus(name)]})

    def view(request, mode, action):
        form = UserCreationForm({"username": request.GET["name"], "password1": "pass", "password2": "pass"})
        form.fields["username"].validators += validators[mode]
        if form.is_valid() and action == "signup":
            form.save()
        return JsonResponse({"available": form.is_valid(), "errors": form.errors})

    return [path("live", live), path("<mode>/<action>", view)]


urlpatterns = routes()
execute_from_command_line(sys.argv)
