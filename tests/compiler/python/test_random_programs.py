"""Seeded random control flow, in which variables keep changing their type, against the interpreter."""

import random
import runpy
import textwrap

import numpy as np

from rocprof_py import hip
from tests.fuzzing import seeds

VARIABLES = "abcd"


class Generator:
    """Every number stays a small multiple of 1/2, so its type cannot change a result."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def pick(self, *makers):
        return self.random.choice(makers)()

    def atom(self):
        return self.random.choice([*VARIABLES * 2, "1", "3", "-2", "0.5", "np.float32(2)", "row[1]", "n"])

    def expression(self):
        return self.pick(
            self.atom,
            lambda: f"({self.atom()} {self.random.choice('+-')} {self.atom()}) % 16",
            lambda: f"int({self.atom()})",
            lambda: f"({self.atom()} {self.random.choice(['and', 'or'])} {self.atom()})",
            lambda: f"({self.atom()} if {self.condition()} else {self.atom()})",
        )

    def condition(self):
        return self.pick(
            self.atom,
            lambda: f"{self.atom()} < {self.atom()}",
            lambda: f"{self.atom()} <= {self.atom()} != {self.atom()}",
            lambda: f"not {self.atom()} or {self.atom()} > 2 and n % 2",
        )

    def block(self, depth, in_loop):
        statements = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        return "\n" + textwrap.indent("\n".join(statements), "    ")

    def otherwise(self, depth, in_loop):
        return f"\nelse:{self.block(depth, in_loop)}" if self.random.random() < 0.4 else ""

    def loop(self, depth, in_loop):
        self.loops += 1
        name, count = self.random.choice(VARIABLES), f"count{self.loops}"
        head = self.pick(
            lambda: f"for {name} in range(int({self.atom()}) % 4):",
            lambda: f"for {name} in row[n % 3 :]:",
            lambda: f"{count} = 0\nwhile {count} < 3 and ({self.condition()}):\n    {count} += 1",
        )
        return head + self.block(depth - 1, True) + self.otherwise(depth - 1, in_loop)

    def statement(self, depth, in_loop):
        x, y = self.random.sample(VARIABLES, 2)
        jump = self.random.choice(["break", "continue"] * in_loop * 3 + ["return a + b"])
        simple = [
            lambda: f"{x} = {self.expression()}",
            lambda: f"{x}, {y} = {self.expression()}, {x}",
            lambda: f"row[0] = (3 * row[0] + {x}) % 64",
            lambda: f"if {self.condition()}:\n    {x} = {self.atom()}\n    {jump}",
        ]
        nested = [
            lambda: (
                f"if {self.condition()}:{self.block(depth - 1, in_loop)}{self.otherwise(depth - 1, in_loop)}"
            ),
            lambda: self.loop(depth, in_loop),
        ]
        return self.pick(*simple, *nested * 2 * (depth > 0))

    def function(self, name):
        body = "".join(self.block(3, False) for _ in range(2))
        return (
            f"def {name}(n, row):\n    a, b, c, d = n, 1, 0, 2{body}\n    return a + 2 * b + 4 * c + 8 * d\n"
        )


@seeds(4)
def test_random_programs(seed, tmp_path):
    generator, names = Generator(seed), [f"f{index}" for index in range(5)]
    calls = "".join(
        f"    rows[i, {index}, 2] = {name}(i, rows[i, {index}])\n" for index, name in enumerate(names)
    )
    path = tmp_path / "generated.py"
    functions = "".join(f"@decorate\n{generator.function(name)}" for name in names)
    path.write_text(f"{functions}@decorate\ndef run(i, rows):\n{calls}")
    expected = np.random.default_rng(seed).integers(-4, 5, (16, len(names), 3)) / 2
    rows = expected.copy()

    interpreted = runpy.run_path(str(path), {"np": np, "decorate": lambda function: function})["run"]
    for i in range(len(rows)):
        interpreted(i, expected)
    scope = {"np": np, "decorate": hip.jit(device=True)}
    exec(compile(path.read_text(), path, "exec"), scope)
    run = scope["run"]
    hip.jit(lambda rows: run(hip.grid(1), rows))[1, len(rows)](rows)

    np.testing.assert_array_equal(rows, expected)
