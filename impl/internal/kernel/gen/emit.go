package main

//nolint:revive // dot imports let avo code read as assembly
import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32
	lanes       = 16 // of a tile
)

// Predicates of VCMPPS.
const (
	unordered = U8(3)
	notEqual  = U8(4)
)

type (
	vector      = reg.VecVirtual
	instruction = func(...Op)
)

// element is a float type and its instructions.
type element struct {
	suffix, goType string
	bytes          int

	add, sub, mul, max, fma, fmaInPlace, shiftLeft, broadcast instruction
}

var (
	single = element{
		suffix: "F32", goType: "float32", bytes: 4,
		add: VADDPS, sub: VSUBPS, mul: VMULPS, max: VMAXPS,
		fma: VFMADD231PS, fmaInPlace: VFMADD213PS, shiftLeft: VPSLLD, broadcast: VBROADCASTSS,
	}
	double = element{
		suffix: "F64", goType: "float64", bytes: 8,
		add: VADDPD, sub: VSUBPD, mul: VMULPD, max: VMAXPD,
		fma: VFMADD231PD, fmaInPlace: VFMADD213PD, shiftLeft: VPSLLQ, broadcast: VBROADCASTSD,
	}
)

// rowVectors is the number of vectors in one step of a tile.
func (t element) rowVectors() int { return lanes * t.bytes / vectorBytes }

// constant loads x into every lane of a new register.
func (t element) constant(x float64) vector {
	if t.bytes == 4 {
		return words(math.Float32bits(float32(x)))
	}
	return t.splat(global(fmt.Sprintf("c%016x", math.Float64bits(x)), U64(math.Float64bits(x))))
}

func words(bits uint32) vector { return single.splat(global(fmt.Sprintf("c%08x", bits), U32(bits))) }

func (t element) splat(m Mem) vector {
	v := YMM()
	t.broadcast(m, v)
	return v
}

var globals = map[string]Mem{}

func global(name string, values ...Constant) Mem {
	if _, known := globals[name]; !known {
		globals[name] = GLOBL(name, RODATA|NOPTR)
		for i, value := range values {
			DATA(i*value.Bytes(), value)
		}
	}
	return globals[name]
}

// function emits a routine that keeps none of its pointers.
func function(name, parameters string, body func()) {
	TEXT(name, NOSPLIT, "func("+parameters+")")
	Pragma("noescape")
	labels = 0
	body()
	VZEROUPPER()
	RET()
}

func integer(name string) reg.Register { return Load(Param(name), GP64()) }

func pointer(name string) Mem { return Mem{Base: integer(name)} }

// scalar is where a parameter lies in the frame.
func scalar(name string) Mem {
	parameter, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return parameter.Addr
}

func copyOf(r reg.Register) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

func load(source Op) vector {
	v := YMM()
	VMOVUPS(source, v)
	return v
}

func zero() vector {
	v := YMM()
	VXORPS(v, v, v)
	return v
}

// apply runs an instruction into a new register.
func apply(op instruction, operands ...Op) vector {
	v := YMM()
	op(append(operands, v)...)
	return v
}

func (t element) advance(elements int, pointers ...Mem) {
	for _, p := range pointers {
		ADDQ(U32(elements*t.bytes), p.Base)
	}
}

func nth(p Mem, vectors int) Mem { return p.Offset(vectors * vectorBytes) }

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprint(name, labels)
}

// loop runs the body while count is at least step, and takes step off each time.
func loop(count reg.Register, step int, body func()) {
	top, done := newLabel("loop"), newLabel("done")
	SUBQ(Imm(uint64(step)), count)
	JL(LabelRef(done))
	Label(top)
	body()
	SUBQ(Imm(uint64(step)), count)
	JGE(LabelRef(top))
	Label(done)
	ADDQ(Imm(uint64(step)), count)
}

// when runs the body if r is not zero.
func when(r reg.Register, body func()) {
	skip := newLabel("skip")
	TESTQ(r, r)
	JZ(LabelRef(skip))
	body()
	Label(skip)
}

// forVectors runs the body on each vector of float32 tiles of n elements. It is
// told which vector of a step it has.
func forVectors(body func(i int), tiles ...Mem) {
	loop(integer("n"), lanes, func() {
		for i := range single.rowVectors() {
			body(i)
		}
		single.advance(lanes, tiles...)
	})
}

// forChains runs the body on a tile's vectors, as many at once as [chains] allows.
func (t element) forChains(n reg.Register, body func(count int), tile Mem) {
	for count := chains; count >= t.rowVectors(); count /= 2 {
		step := count * vectorBytes / t.bytes
		loop(n, step, func() {
			body(count)
			t.advance(step, tile)
		})
	}
}

func each(vectors []vector, f func(vector) vector) (results []vector) {
	for _, v := range vectors {
		results = append(results, f(v))
	}
	return results
}
