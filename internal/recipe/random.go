package recipe

import "math/rand/v2"

// Random is the source of a problem's data.
type Random struct{ source *rand.PCG }

// NewRandom seeds a source.
func NewRandom(seed uint64) Random { return Random{rand.NewPCG(seed, 0x61747465)} }

// Below is uniform on 0 … n−1.
func (r Random) Below(n int) int { return int(r.source.Uint64() >> 32 * uint64(n) >> 32) }

// Unit is uniform on [0,1), with every bit of the significand random.
func (r Random) Unit() float64 { return float64(r.source.Uint64()>>11) / (1 << 53) }

// Normal is bell-shaped with variance 1: a sum of four uniform draws.
func (r Random) Normal() float64 {
	bits := r.source.Uint64()
	sum := bits&0xffff + bits>>16&0xffff + bits>>32&0xffff + bits>>48
	fraction := bits * 0x9e3779b97f4a7c15 >> 29
	return float64(int64(sum<<35|fraction)-1<<52) * (1.7320508 / (1 << 51))
}

// Normals draws n normal values times gain.
func (r Random) Normals(n int, gain float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = gain * r.Normal()
	}
	return values
}

// Sign is 1 or −1.
func (r Random) Sign() float64 { return float64(1 - 2*r.Below(2)) }

// Permutation shuffles 0 … n−1.
func (r Random) Permutation(n int) []int {
	order := make([]int, n)
	for i := range order {
		j := r.Below(i + 1)
		order[i], order[j] = order[j], i
	}
	return order
}
