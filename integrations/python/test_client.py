"""These need a server, which e2e/clients_test.go starts. It has the name alice, and a rate limit but for TOKEN."""

import os
import socket
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock
from uuid import UUID

from vacancy_check import Vacancy, VacancyError
from vacancy_check.gate import Gate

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

    def test_a_key_may_be_a_number_a_uuid_or_bytes(self):
        self.assertEqual([self.trusted.check(key).name for key in (42, b"\x01\xff", UUID(int=1))], ["42", "01ff", str(UUID(int=1))])
        self.assertRaisesRegex(TypeError, "float", self.trusted.has, 4.2)
        self.assertRaisesRegex(VacancyError, "token", Vacancy(URL).sync)
        Vacancy(os.environ["QUICK_URL"], token=os.environ["TOKEN"], timeout=60).sync()

    def test_the_token_goes_only_to_the_server(self):
        with mock.patch.dict(os.environ, http_proxy=os.environ["NOWHERE"], no_proxy=""):
            self.assertTrue(Vacancy(URL, token=os.environ["TOKEN"] + "\n").check_all(free(50))[0].available)
        with self.assertRaises(ValueError) as caught:
            Vacancy(URL, token="top\nsecret")
        self.assertNotIn("secret", str(caught.exception))
        with self.assertRaises(VacancyError) as caught:
            Vacancy(serve_once([f"HTTP/1.1 302 Found\r\nLocation: {URL}/v1/check\r\nContent-Length: 0\r\n\r\n"])).check("ann")
        self.assertEqual(caught.exception.status, 302)

    def test_a_reply_that_drips_for_ever_times_out(self):
        with self.assertRaises(VacancyError) as caught:
            Vacancy(serve_once(["HTTP/1.1 200 OK\r\n\r\n", *" " * 100_000]), timeout=0.3).check("ann")
        self.assertEqual(caught.exception.status, 0)

    def test_the_gate_gives_way_only_to_an_outage(self):
        gate = Gate(self.trusted, 5)
        self.assertEqual([gate.judge(name) for name in ("honest", "a1ice", "a\ud800")], ["available", "lookalike", "invalid"])
        self.assertEqual(Gate(self.trusted, 5, on_lookalike=lambda result: result.resembles == "alice").judge("a1ice"), "available")
        with self.assertLogs("vacancy"), ThreadPoolExecutor(20) as threads:
            self.assertLessEqual(set(threads.map(Gate(Vacancy(URL, timeout=60), 2).judge, ["a1ice"] * 20)), {"lookalike", "try_again"})
        unchecked, down = [], Vacancy(os.environ["NOWHERE"])
        with self.assertLogs("vacancy") as logs:
            self.assertEqual(Gate(Vacancy(URL, namespace="none"), 5).judge("ann"), "try_again")
            self.assertEqual(Gate(down, 5, on_unchecked=lambda name, _: unchecked.append(name)).judge("a1ice"), "unchecked")
            self.assertEqual(Gate(down, 5, fail_closed=True).judge("ann"), "try_again")
        self.assertEqual((unchecked, len(logs.output)), (["a1ice"], 3))


def serve_once(parts):
    """Return the URL of a server that sends parts, slowly, to its first client."""
    listener = socket.create_server(("127.0.0.1", 0))

    def send():
        with listener, listener.accept()[0] as client, suppress(OSError):
            client.recv(65_536)
            for part in parts:
                time.sleep(0.05)
                client.sendall(part.encode())

    threading.Thread(target=send, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"
