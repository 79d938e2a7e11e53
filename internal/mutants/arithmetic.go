package mutants

import "math"

// The ways in which a kernel adds. A dots function sets each score to the product
// of the query with the next key; a mix function adds weights·values to acc.

func dot(x, y []float32) (sum float32) {
	y = y[:len(x)]
	for n := range x {
		sum += x[n] * y[n]
	}
	return sum
}

func addScaled(acc []float32, factor float32, x []float32) {
	x = x[:len(acc)]
	for n := range acc {
		acc[n] += factor * x[n]
	}
}

func sequentialDots(r *row, scores, keys []float32) { products(scores, r.q, keys) }

// products works on four keys at once for speed, and still adds in order.
func products(scores, q, keys []float32) {
	d := len(q)
	for ; len(scores) >= 4; scores, keys = scores[4:], keys[4*d:] {
		k0, k1, k2, k3 := keys[:d], keys[d:][:d], keys[2*d:][:d], keys[3*d:][:d]
		var s0, s1, s2, s3 float32
		for n, x := range q {
			s0, s1, s2, s3 = s0+x*k0[n], s1+x*k1[n], s2+x*k2[n], s3+x*k3[n]
		}
		scores[0], scores[1], scores[2], scores[3] = s0, s1, s2, s3
	}
	for j := range scores {
		scores[j] = dot(q, keys[j*d:])
	}
}

func sequentialMix(_ *row, acc, weights, values []float32) {
	d := len(acc)
	for ; len(weights) >= 4; weights, values = weights[4:], values[4*d:] {
		v0, v1, v2, v3 := values[:d], values[d:][:d], values[2*d:][:d], values[3*d:][:d]
		w0, w1, w2, w3 := weights[0], weights[1], weights[2], weights[3]
		for n, x := range acc {
			acc[n] = x + w0*v0[n] + w1*v1[n] + w2*v2[n] + w3*v3[n]
		}
	}
	for j, w := range weights {
		addScaled(acc, w, values[j*d:])
	}
}

func sequentialTotal(_ *row, sum float32, weights []float32) float32 {
	for _, w := range weights {
		sum += w
	}
	return sum
}

// pairwiseLeaf is the longest run that a pairwise sum adds in order.
const pairwiseLeaf = 16

func pairwiseDot(x, y []float32) float32 {
	if len(x) <= pairwiseLeaf {
		return dot(x, y)
	}
	half := len(x) / 2
	return pairwiseDot(x[:half], y) + pairwiseDot(x[half:], y[half:])
}

func pairwiseDots(r *row, scores, keys []float32) {
	for j := range scores {
		scores[j] = pairwiseDot(r.q, keys[j*r.D:])
	}
}

func pairwiseMix(r *row, acc, weights, values []float32) {
	if len(weights) <= pairwiseLeaf {
		sequentialMix(r, acc, weights, values)
		return
	}
	half, second := len(weights)/2, make([]float32, len(acc))
	pairwiseMix(r, acc, weights[:half], values)
	pairwiseMix(r, second, weights[half:], values[half*len(acc):])
	addScaled(acc, 1, second)
}

func pairwiseTotal(r *row, sum float32, weights []float32) float32 {
	if len(weights) <= pairwiseLeaf {
		return sequentialTotal(r, sum, weights)
	}
	half := len(weights) / 2
	return pairwiseTotal(r, sum, weights[:half]) + pairwiseTotal(r, 0, weights[half:])
}

// An accumulator takes the sum of step products at a time, as a matrix unit does.
type accumulator struct {
	step int
	add  func(r *row, acc, part float32) float32
}

func addNarrow(r *row, acc, part float32) float32 { return r.narrow(acc + part) }

// addTruncating rounds toward zero.
func addTruncating(_ *row, acc, part float32) float32 { return truncate(float64(acc) + float64(part)) }

func truncate(x float64) float32 {
	const droppedBits = 1<<(53-24) - 1
	return float32(math.Float64frombits(math.Float64bits(x) &^ droppedBits))
}

func (a accumulator) dots(r *row, scores, keys []float32) {
	for j := range scores {
		var score float32
		for n := 0; n < r.D; n += a.step {
			score = a.add(r, score, dot(r.q[n:min(n+a.step, r.D)], keys[j*r.D+n:]))
		}
		scores[j] = score
	}
}

func (a accumulator) mix(r *row, acc, weights, values []float32) {
	part := make([]float32, len(acc))
	for j := 0; j < len(weights); j += a.step {
		clear(part)
		sequentialMix(r, part, weights[j:min(j+a.step, len(weights))], values[j*len(acc):])
		for n := range acc {
			acc[n] = a.add(r, acc[n], part[n])
		}
	}
}

// addAligned adds products to acc as a tensor core does: all are aligned to the largest,
// and lose their bits below its 24th. x and y hold the factors, y's a stride apart.
func addAligned(acc float32, x, y []float32, stride int) float32 {
	const block = 8
	var terms [block + 1]float64
	for ; len(x) > 0; x, y = x[min(block, len(x)):], y[min(block*stride, len(y)):] {
		live, largest := append(terms[:0], float64(acc)), math.Abs(float64(acc))
		for n, factor := range x[:min(block, len(x))] {
			live = append(live, float64(factor)*float64(y[n*stride]))
			largest = max(largest, math.Abs(live[n+1]))
		}
		step, sum := math.Float64frombits(math.Float64bits(largest)>>52<<52)*0x1p-24, 0.0
		if step == 0 {
			continue
		}
		for _, term := range live {
			sum += math.Trunc(term/step) * step
		}
		acc = truncate(sum)
	}
	return acc
}

func alignedDots(r *row, scores, keys []float32) {
	for j := range scores {
		scores[j] = addAligned(0, r.q, keys[j*r.D:], 1)
	}
}

func alignedMix(_ *row, acc, weights, values []float32) {
	for n := range acc {
		if len(weights) > 0 {
			acc[n] = addAligned(acc[n], weights, values[n:], len(acc))
		}
	}
}
