"""The machine code behind `kernel.product`, written as LLVM's instructions and compiled in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import Any

from llvmlite import binding, ir

_INT = ir.IntType(64)
_WORD = ir.IntType(32)
_HALF = ir.IntType(16)
_FLOAT = ir.FloatType()
_POINTER = ir.PointerType()
#: Weights in a cache line.
_LINE = 32
#: Vectors of rows in a tile.
_VECTORS = 3
#: Inputs that are multiplied for each line that is fetched ahead.
_UNROLLED = 4


@dataclass(frozen=True)
class Shape:
    """What a compiled kernel is made for."""

    lanes: int  # floats in a vector
    bfloat: bool  # or else float16
    transposed: bool  # the weight lies input by input, as it does in a backward pass
    band: int  # outputs in a block
    depth: int  # inputs in a block

    @property
    def rows(self) -> int:
        """In a vector, each with two successive inputs. With one, twice as many rows of padding would be multiplied."""
        return self.lanes // 2

    @property
    def outputs(self) -> int:
        """In a tile. With `_VECTORS`, its sums fill three quarters of the registers."""
        return self.lanes // 2

    @property
    def block(self) -> tuple[int, int]:
        """A block's runs of adjacent weights: how many, and how long."""
        return (self.depth, self.band) if self.transposed else (self.band, self.depth)


class _Writer:
    """Writes the function that each thread runs. Its one argument points at the numbers that `kernel` lists."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.module = ir.Module()
        self.vector = ir.VectorType(_FLOAT, shape.lanes)
        function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [_POINTER]), "work")
        self.code = code = ir.IRBuilder(function.append_basic_block())
        self.fma = self._declare(f"llvm.fma.v{shape.lanes}f32", self.vector, *[self.vector] * 3)
        self.prefetch = self._declare("llvm.prefetch.p0", ir.VoidType(), _POINTER, _WORD, _WORD, _WORD)
        self.claimed = function.args[0]
        arguments = [code.load(self._at(self.claimed, _INT, i), typ=_INT) for i in range(1, 9)]
        self.weight, self.rows, self.result = (code.inttoptr(address, _POINTER) for address in arguments[:3])
        self.outputs, self.inputs, self.stride, self.vectors = arguments[3:7]
        # Each thread takes the next part of the scratch space. Its stack may be too small for that.
        thread = code.atomic_rmw("add", self._at(self.claimed, _INT, 9), _INT(1), "monotonic")
        floats = self._sum(shape.band * shape.depth, (self.vectors, shape.band * shape.lanes))
        self.widened = self._at(code.inttoptr(arguments[7], _POINTER), _FLOAT, (thread, floats))
        self.totals = self._at(self.widened, _FLOAT, shape.band * shape.depth)
        self.sums = {at: code.alloca(self.vector) for at in product(range(shape.outputs), range(_VECTORS))}
        self._bands()

    def _declare(self, name: str, returns: Any, *takes: Any) -> Any:
        return ir.Function(self.module, ir.FunctionType(returns, takes), name)

    def _sum(self, *terms: Any) -> Any:
        """The sum of integers and of tuples, which stand for products."""
        products = []
        for term in terms:
            factors = term if isinstance(term, tuple) else (term,)
            values = [_INT(factor) if isinstance(factor, int) else factor for factor in factors]
            products.append(reduce(self.code.mul, values))
        return reduce(self.code.add, products)

    def _at(self, start: Any, kind: Any, *terms: Any) -> Any:
        address = self.code.gep(start, [self._sum(*terms)], source_etype=kind)
        address.type = _POINTER
        return address

    @contextmanager
    def _loop(self, stop: Any, step: int = 1) -> Iterator[Any]:
        """A loop from 0, whose body runs at least once."""
        code = self.code
        before = code.block
        body = code.append_basic_block()
        code.branch(body)
        code.position_at_end(body)
        index = code.phi(_INT)
        index.add_incoming(_INT(0), before)
        yield index
        following = code.add(index, _INT(step))
        index.add_incoming(following, code.block)
        goes_on = code.icmp_signed("<", following, self._sum(stop))
        after = code.append_basic_block()
        code.cbranch(goes_on, body, after)
        code.position_at_end(after)

    def _bands(self) -> None:
        """Claim one band of outputs after another, until none is left."""
        code = self.code
        shape = self.shape
        claim = code.append_basic_block()
        code.branch(claim)
        code.position_at_end(claim)
        band = code.atomic_rmw("add", self.claimed, _INT(shape.band), "monotonic")
        with code.if_then(code.icmp_signed(">=", band, self.outputs)):
            code.ret_void()
        with self._loop((self.vectors, shape.band)) as at:
            code.store(self.vector(None), self._at(self.totals, self.vector, at))
        with self._loop(self.inputs, shape.depth) as start:
            self._widen(self._block(band, start))
            ahead = self._block(band, self._sum(start, shape.depth))  # past the end, a prefetch does nothing
            with self._loop(self.vectors, _VECTORS) as first:
                left = code.sub(self.vectors, first)
                for count in range(1, _VECTORS + 1):
                    with code.if_then(code.icmp_signed("==" if count < _VECTORS else ">=", left, _INT(count))):
                        self._tiles(start, first, count, ahead)
        self._hand_over(band)
        code.branch(claim)

    def _block(self, band: Any, start: Any) -> Any:
        across, along = (start, band) if self.shape.transposed else (band, start)
        return self._at(self.weight, _HALF, (across, self.stride), along)

    def _widen(self, block: Any) -> None:
        """Widen a block into `widened`, where an output's weights for two successive inputs are adjacent."""
        code = self.code
        shape = self.shape
        runs, length = shape.block
        joined = 2 if shape.transposed else 1  # runs that are read together, and interleaved
        taken = shape.lanes // joined
        words = ir.VectorType(_WORD, shape.lanes)
        order = words([i // joined + i % joined * taken for i in range(shape.lanes)])
        with self._loop(runs, joined) as run:
            for along in range(0, length, taken):
                places = (self._at(block, _HALF, (self._sum(run, i), self.stride), along) for i in range(joined))
                parts = [code.load(at, typ=ir.VectorType(_HALF, taken), align=2) for at in places]
                bits = code.shuffle_vector(parts[0], parts[-1], order)
                if shape.bfloat:  # the upper half of a float32
                    wide = code.bitcast(code.shl(code.zext(bits, words), words([16] * shape.lanes)), self.vector)
                else:
                    wide = code.fpext(code.bitcast(bits, ir.VectorType(ir.HalfType(), shape.lanes)), self.vector)
                code.store(wide, self._at(self.widened, _FLOAT, (run, length), along * joined))

    def _tiles(self, start: Any, first: Any, count: int, ahead: Any) -> None:
        """Add the widened block times `count` vectors of rows to the band's totals."""
        code = self.code
        shape = self.shape
        sums = {(output, vector): total for (output, vector), total in self.sums.items() if vector < count}
        with self._loop(shape.band, shape.outputs) as tile:
            for total in sums.values():
                code.store(self.vector(None), total)
            with self._loop(shape.depth, _UNROLLED) as step:
                self._fetch(ahead, code.udiv(self._sum((tile, shape.depth), (step, shape.outputs)), _INT(_LINE)))
                for further in range(0, _UNROLLED, 2):
                    self._multiply(tile, self._sum(step, further), start, first, count)
            for (output, vector), total in sums.items():
                at = self._at(self.totals, self.vector, (self._sum(first, vector), shape.band), tile, output)
                code.store(code.fadd(code.load(at, typ=self.vector), code.load(total)), at)

    def _fetch(self, block: Any, line: Any) -> None:
        """Prefetch one cache line of a block."""
        code = self.code
        lines = _INT(self.shape.block[1] // _LINE)
        at = self._at(block, _HALF, (code.udiv(line, lines), self.stride), (code.urem(line, lines), _LINE))
        code.call(self.prefetch, [at, _WORD(0), _WORD(2), _WORD(1)])  # data, for reading, into the second level

    def _multiply(self, tile: Any, step: Any, start: Any, first: Any, count: int) -> None:
        """Two inputs: each of the tile's pairs of weights times each vector of rows."""
        code = self.code
        shape = self.shape
        inputs = (self._sum((self._sum(first, i), self.inputs), start, step) for i in range(count))
        rows = [code.load(self._at(self.rows, _FLOAT, (at, shape.rows)), typ=self.vector, align=4) for at in inputs]
        pairs = ir.VectorType(ir.DoubleType(), shape.rows)  # 64 bits are spread over a vector as they are loaded
        for output in range(shape.outputs):
            in_band = self._sum(tile, output)
            place = ((step, shape.band), (in_band, 2)) if shape.transposed else ((in_band, shape.depth), step)
            pair = code.load(self._at(self.widened, _FLOAT, *place), typ=ir.DoubleType())
            single = code.insert_element(pairs(None), pair, _WORD(0))
            spread = code.bitcast(
                code.shuffle_vector(single, single, ir.VectorType(_WORD, shape.rows)(None)), self.vector
            )
            for i, vector in enumerate(rows):
                total = self.sums[output, i]
                code.store(code.call(self.fma, [spread, vector, code.load(total)]), total)

    def _hand_over(self, band: Any) -> None:
        """Add each row's two lanes, and write the band's outputs row by row."""
        code = self.code
        shape = self.shape
        with self._loop(self.vectors) as vector, self._loop(shape.rows) as row, self._loop(shape.band) as output:
            lane = self._sum((vector, shape.band, shape.lanes), (output, shape.lanes), (row, 2))
            even, odd = (code.load(self._at(self.totals, _FLOAT, lane, i), typ=_FLOAT) for i in range(2))
            result_row = self._sum((vector, shape.rows), row)
            code.store(code.fadd(even, odd), self._at(self.result, _FLOAT, (result_row, self.outputs), band, output))


@cache
def compiled(shape: Shape) -> tuple[int, Any]:
    """The function's address, and the engine that keeps it there."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor = {16: "skylake-avx512", 8: "haswell"}[shape.lanes]
    machine = binding.Target.from_default_triple().create_target_machine(processor, "-prefer-256-bit", jit=True)
    module = binding.parse_assembly(str(_Writer(shape).module))
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine.get_function_address("work"), engine


def permitted() -> bool:
    """A hardened system may forbid a process to run code that it wrote."""
    try:
        binding.check_jit_execution()
    except OSError:
        return False
    return True
