"""OpenQASM 3: run the classical part of a program, and record what it does to its qubits."""

import re
from collections import ChainMap
from typing import Any

from openqasm3 import ast
from qiskit import QuantumCircuit
from qiskit.circuit import Reset

from bornlearn.circuits.qasm._expressions import NeedsOutcome
from bornlearn.circuits.qasm._gates import builtin_gates
from bornlearn.circuits.qasm._memory import TIMES, Memory
from bornlearn.circuits.qasm._operations import Branch, Operation, build, cost
from bornlearn.circuits.qasm._source import CONDITION_COST, Source, check_gates
from bornlearn.circuits.qasm._syntax import parse
from bornlearn.circuits.qasm._values import Bit

# Braket's other pragmas add noise or a gate.
_ACTIVE_PRAGMA = re.compile(r"\s*braket\s+(?!result\b|verbatim\b)(\w+)")


def load(source: Source) -> QuantumCircuit:
    """The circuit of an OpenQASM 3 program."""
    statements = parse(source)
    program = _Program(source)
    try:
        steps = program.run(statements)
        return build(steps, program.n_qubits or program.physical_qubits, program.n_clbits)
    except NeedsOutcome:
        cause = "this value depends on a measurement, which only the condition of an if may do"
    except RecursionError:
        cause = "gates, calls, conditions or formulas are nested too deeply"
    except ZeroDivisionError:
        cause = "division by zero"
    except OverflowError:
        cause = "a number is too large"
    except ValueError as error:
        cause = str(error)
    raise source.error(program.line, cause)


class _Program(Memory):
    def __init__(self, source: Source) -> None:
        super().__init__(len(source.text), builtin_gates(3, source.quantinuum))
        self.line = 1
        self._block: list[Any] = []  # the steps of the innermost gate, branch or program
        self._cost = 0  # of the steps in every open block
        self._jump: Any = None  # the break, continue, return or end that is under way
        self._returned: Any = None
        self._subroutines: dict[str, Any] = {}
        self._feedback: dict[int, Bit] = {}

    def run(self, statements: list[Any]) -> list[Any]:
        outer, spent = self._block, self._cost
        block = self._block = []
        self._execute(statements)
        self._block, self._cost = outer, spent
        return block

    def call(self, name: str, arguments: list[Any]) -> Any:
        if name not in self._subroutines:
            return super().call(name, arguments)
        node = self._subroutines[name]
        if len(arguments) != len(node.arguments):
            raise ValueError(f"{name!r} takes {len(node.arguments)} arguments")
        values = list(map(self._argument, node.arguments, arguments))
        outer, self.names = self.names, ChainMap({}, self.names.maps[-1])
        for formal, value in zip(node.arguments, values, strict=True):
            if isinstance(formal, ast.ClassicalArgument):
                self.declare(formal.name.name, formal.type, value)
            else:
                self.bind(formal.name.name, value)
        self._execute(node.body)
        self.names, result, self._returned = outer, self._returned, None
        if isinstance(self._jump, ast.ReturnStatement):
            self._jump = None
        return self.convert(node.return_type, result) if node.return_type else None

    def _argument(self, formal: Any, given: Any) -> Any:
        if isinstance(formal, ast.ClassicalArgument):
            return self.evaluate_as(formal.type, given)
        if len(self.qubits(given)) != self.size(formal.size, 1):
            raise ValueError(f"argument {formal.name.name!r} has the wrong number of qubits")
        return self.value(given)

    def _emit(self, steps: list[Any]) -> None:
        if self.n_qubits and self.physical_qubits:
            raise ValueError("physical qubits such as $0 cannot be mixed with declared ones")
        self.spend(len(steps) // 10)
        self._cost += cost(steps)
        check_gates(self._cost)
        self._block += steps

    def _execute(self, statements: list[Any]) -> None:
        caller = self.line
        for statement in statements:
            self.line = statement.span.start_line
            self.spend(1)
            self._statement(statement)
            if self._jump:
                break
        self.line = caller

    def _scoped(self, statements: list[Any]) -> None:
        self.names.maps.insert(0, {})
        self._execute(statements)
        del self.names.maps[0]

    def _statement(self, node: Any) -> None:
        match node:
            case ast.QuantumGate() if self._is_feedback(node):
                self._feed_forward(node)
            case ast.QuantumGate() | ast.QuantumPhase():
                self._emit(self.expand(node))
            case ast.QuantumMeasurementStatement():
                self._measured(node.measure, node.target)
            case ast.QuantumReset():
                self._emit([Operation("reset", Reset, (), (q,)) for q in self.qubits(node.qubits)])
            case ast.QuantumBarrier() | ast.DelayInstruction():
                for operand in node.qubits:
                    self.qubits(operand)
                self._emit([])
            case ast.ClassicalAssignment():
                self.assign(node)
            case ast.ExpressionStatement():
                self.value(node.expression)
            case ast.BranchingStatement():
                self._branch(node)
            case ast.ForInLoop():
                self._for(node)
            case ast.WhileLoop():
                while self.number(node.while_condition) and self._iterate(node.block):
                    pass
            case ast.SwitchStatement():
                self._switch(node)
            case ast.Box():
                self._scoped(node.body)
            case ast.CompoundStatement():
                self._scoped(node.statements)
            case ast.Pragma():
                if active := _ACTIVE_PRAGMA.match(node.command):
                    raise ValueError(f"Braket's {active[1]} pragma is not supported; use gates")
            case ast.ReturnStatement():
                self._returned = node.expression and self._result(node.expression)
                self._jump = node
            case ast.BreakStatement() | ast.ContinueStatement() | ast.EndStatement():
                self._jump = node
            case _:
                self._declaration(node)

    def _declaration(self, node: Any) -> None:
        match node:
            case ast.QubitDeclaration():
                self.declare_qubits(node)
                self._emit([])
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration():
                given, value = node.init_expression, None
                if isinstance(given, ast.QuantumMeasurement):
                    self.declare(node.identifier.name, node.type)
                    self._measured(given, node.identifier)
                    return
                if given is not None and not isinstance(node.type, TIMES):
                    value = self.evaluate_as(node.type, given)
                constant = isinstance(node, ast.ConstantDeclaration)
                self.declare(node.identifier.name, node.type, value, constant=constant)
            case ast.IODeclaration() if node.io_identifier.name == "output":
                self.declare(node.identifier.name, node.type)
            case ast.IODeclaration():
                raise ValueError(
                    f"input {node.identifier.name!r} has no value, so the program describes no "
                    "single state; declare it as a constant"
                )
            case ast.AliasStatement():
                value = self.value(node.value)
                if len({type(item) for item in self.items(value)}) != 1:
                    raise ValueError("an alias must name qubits or bits, and at least one")
                bits = isinstance(self.items(value)[0], Bit)
                self.bind(node.target.name, value, ast.BitType(None) if bits else None)
            case ast.QuantumGateDefinition():
                self.define_gate(node)
            case ast.SubroutineDefinition():
                self._subroutines[node.name.name] = node
            case _:
                raise ValueError(f"a statement of kind {type(node).__name__} is not supported")

    def _result(self, node: Any) -> Any:
        if isinstance(node, ast.QuantumMeasurement):
            return self._measured(node)
        return self.value(node)

    def _measured(self, node: Any, target: Any = None) -> Any:
        if not isinstance(node, ast.QuantumMeasurement):
            raise ValueError("only measure may fill bits from qubits")
        qubits = self.qubits(node.qubit)
        bits = self.target_bits(target) if target else [Bit(depth=self.depth) for _ in qubits]
        self._emit(self.measure(qubits, bits))
        return bits

    def _iterate(self, block: list[Any]) -> bool:
        """Run a loop's body once, and say whether to go on."""
        self.spend(2)
        self._scoped(block)
        jump = self._jump
        if isinstance(jump, ast.BreakStatement | ast.ContinueStatement):
            self._jump = None
        return jump is None or isinstance(jump, ast.ContinueStatement)

    def _for(self, node: Any) -> None:
        for value in list(self.sequence(node.set_declaration)):
            self.names.maps.insert(0, {})
            self.declare(node.identifier.name, node.type, value)
            going = self._iterate(node.block)
            del self.names.maps[0]
            if not going:
                break

    def _switch(self, node: Any) -> None:
        value = self.integer(node.target)
        matching = (body for labels, body in node.cases if value in map(self.integer, labels))
        if body := next(matching, node.default):
            self._scoped(body.statements)

    def _branch(self, node: Any) -> None:
        tree = self._decide(node.condition)
        if isinstance(tree, bool):
            self._scoped(node.if_block if tree else node.else_block)
            return
        self.depth += 1
        self.names.maps.insert(0, {})
        if_true = self.run(node.if_block)
        self.names.maps[0] = {}
        if_false = self.run(node.else_block)
        del self.names.maps[0]
        self.depth -= 1
        if self._jump:
            raise ValueError("break, continue, return and end may not depend on a measurement")
        self._emit(self._graft(tree, {True: if_true, False: if_false}))

    def _decide(self, condition: Any) -> Any:
        """The condition's value, or a tree (clbit, if it is 1, if it is 0) with such leaves."""
        before = self.names, len(self.names.maps), self._cost
        try:
            value = bool(self.number(condition))
        except NeedsOutcome as needed:
            # A subroutine that has acted, or was left half way, cannot be run again.
            if self.names is not before[0] or (len(self.names.maps), self._cost) != before[1:]:
                raise ValueError("store the subroutine's result in bits, then test those") from None
            clbit = needed.clbit
        else:
            if self.assumed and self._cost != before[2]:
                raise ValueError("store the subroutine's result in bits, then test those")
            return value
        self.spend(CONDITION_COST)
        outcomes = []
        for outcome in (1, 0):
            self.assumed[clbit] = outcome
            outcomes.append(self._decide(condition))
        del self.assumed[clbit]
        return outcomes[0] if outcomes[0] == outcomes[1] else (clbit, *outcomes)

    def _graft(self, tree: Any, leaves: dict[bool, list[Any]]) -> list[Any]:
        if isinstance(tree, bool):
            self.spend(len(leaves[tree]))
            return leaves[tree]
        branch = Branch(tree[0], self._graft(tree[1], leaves), self._graft(tree[2], leaves))
        return [branch] if branch.if_one or branch.if_zero else []

    def _is_feedback(self, node: Any) -> bool:
        return node.name.name in ("measure_ff", "cc_prx") and node.name.name not in self.gates

    def _feed_forward(self, node: Any) -> None:
        """Braket's measure_ff(key), and cc_prx(theta, phi, key), which acts if that gave 1."""
        name = node.name.name
        if len(node.arguments) != (3 if name == "cc_prx" else 1) or len(node.qubits) != 1:
            raise ValueError(f"{name} has the wrong number of arguments or qubits")
        if node.modifiers:
            raise ValueError(f"{name} takes no modifier")
        key = self.real(node.arguments[-1])
        if name == "measure_ff":
            bit = self._feedback.setdefault(int(key), Bit())
            self._emit(self.measure(self.qubits(node.qubits[0]), [bit]))
        elif key not in self._feedback:
            raise ValueError(f"no measure_ff has filled key {key:g}")
        else:
            call = ast.QuantumGate([], ast.Identifier("prx"), node.arguments[:2], node.qubits)
            self._emit([Branch(self._feedback[int(key)].clbit or 0, self.expand(call), [])])
