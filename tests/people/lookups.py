"""Functions for `people: {import: ...}`."""

import time
from dataclasses import dataclass

is_down = False


def plain(person_id):
    if is_down:
        raise ConnectionError("a secret that must not be logged")
    return {"email": f"{person_id}@hr.example.com", "manager": "director"} if person_id != "stranger" else None


@dataclass
class Employee:
    email: str


async def awaited(person_id):
    return Employee(f"{person_id}@hr.example.com")


def raises(person_id):
    raise ConnectionError("a secret that must not be logged")


def exits(person_id):
    raise SystemExit


def hangs(person_id):
    time.sleep(10)


def garbles(person_id):
    return {"mail": "a secret that must not be logged"}


rota = ["lead"]
verdict, asked = True, []


def with_rota(person_id):
    return {"members": rota, "manager": "director"} if person_id == "on-call" else plain(person_id)


def authorize(person, wait, choice, inputs):
    asked.append((person, wait, choice, inputs))
    if isinstance(verdict, Exception):
        raise verdict
    return verdict
