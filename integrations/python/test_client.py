"""These need a server, which e2e/clients_test.go starts. It has the name alice, and a rate limit but for TOKEN."""

import os
import unittest

from vacancy_check import Vacancy, VacancyError

URL = os.environ["VACANCY_URL"]


def free(count):
    return [f"free.{i}" for i in range(count)]


class ClientTest(unittest.TestCase):
    trusted = Vacancy(URL, token=os.environ["TOKEN"], timeout=60)

    def test_any_number_of_names_is_answered_in_order(self):
        names = ["Free", "ALICE", "x", "\ud800", *["<" * 60_000] * 20, *free(2500)]
        results = self.trusted.check_all(names)
        self.assertEqual([result.name for result in results], names)
        self.assertEqual([result.status for result in results[:4]], ["available", "taken", "invalid", "invalid"])
        self.assertEqual((results[0].normalized, results[3].reason, results[-1].available), ("free", "encoding", True))

    def test_has_raises_rather_than_guess(self):
        self.assertEqual((self.trusted.has("alice"), self.trusted.has("nobody")), (True, False))
        self.assertRaises(ValueError, self.trusted.has, "x")
        with self.assertRaises(VacancyError) as caught:
            Vacancy(os.environ["NOWHERE"]).has("ann")
        self.assertEqual(caught.exception.status, 0)

    def test_a_refusal_says_why(self):
        with self.assertRaisesRegex(VacancyError, "scope"):
            self.trusted.check("ann", scope=0)
        with self.assertRaises(VacancyError) as caught:
            Vacancy(URL, timeout=60).check_all(free(200))
        self.assertEqual(caught.exception.status, 429)
        self.assertGreaterEqual(caught.exception.retry_after, 1)
