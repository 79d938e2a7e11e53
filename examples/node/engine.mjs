// An attention engine for conform, with no dependencies. Put your own in attend().
//
//   conform run -- node engine.mjs

import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const capabilities = {
  name: "node",
  dtype: ["f32"],
  align: "top-left",
  empty_rows: "zero",
  features: ["scale", "causal", "mask", "gqa", "cross_length", "value_size"],
};

// q is [B,Hq,Lq,D], k is [B,Hkv,Lk,D], v is [B,Hkv,Lk,Dv]. In mask, 1 is visible.
function attend({ q, k, v, mask }, { scale, causal }) {
  const [batch, heads, rows, size] = q.shape;
  const [, kvHeads, keys, valueSize] = v.shape;
  scale ??= 1 / Math.sqrt(size);
  const out = new Float32Array(batch * heads * rows * valueSize);
  const scores = new Float64Array(keys);
  const sum = new Float64Array(valueSize);

  function attendRow(b, h, i) {
    const kvHead = Math.floor(h / (heads / kvHeads));
    const query = rowStart(q, b, h, i);
    const [firstKey, firstValue] = [rowStart(k, b, kvHead, 0), rowStart(v, b, kvHead, 0)];
    const maskRow = mask && rowStart(mask, b, h, i);
    let top = -Infinity;
    for (let j = 0; j < keys; j++) {
      scores[j] = -Infinity;
      if ((causal && j > i) || (mask && !mask.data[maskRow + (j % mask.shape[3])])) continue;
      let dot = 0;
      for (let d = 0; d < size; d++) dot += q.data[query + d] * k.data[firstKey + j * size + d];
      scores[j] = dot * scale;
      top = Math.max(top, scores[j]);
    }

    let total = 0;
    sum.fill(0);
    for (let j = 0; j < keys; j++) {
      if (scores[j] === -Infinity) continue;
      const weight = Math.exp(scores[j] - top);
      total += weight;
      for (let d = 0; d < valueSize; d++) sum[d] += weight * v.data[firstValue + j * valueSize + d];
    }
    if (total !== 0) out.set(sum.map((x) => x / total), ((b * heads + h) * rows + i) * valueSize);
  }

  for (let b = 0; b < batch; b++) {
    for (let h = 0; h < heads; h++) {
      for (let i = 0; i < rows; i++) attendRow(b, h, i);
    }
  }
  return out;
}

// An axis of size 1 is broadcast.
function rowStart({ shape }, b, h, i) {
  return (((b % shape[0]) * shape[1] + (h % shape[1])) * shape[2] + (i % shape[2])) * shape[3];
}

function readTensor({ dtype, shape, path }) {
  const bytes = new Uint8Array(readFileSync(path)); // a copy, which is aligned
  return { shape, data: dtype === "bool" ? bytes : new Float32Array(bytes.buffer) };
}

function answer({ options, inputs, outputs }) {
  if (inputs.q.dtype !== "f32") return { declined: "only f32 is implemented" };
  try {
    const tensors = Object.entries(inputs).map(([name, file]) => [name, readTensor(file)]);
    writeFileSync(outputs.out.path, attend(Object.fromEntries(tensors), options));
    return {};
  } catch (error) {
    return error instanceof ReferenceError ? { defect: String(error) } : { error: String(error) };
  }
}

const send = (message) => console.log("@@conform " + JSON.stringify(message));

send({ protocol: 1, ...capabilities });
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  send({ id: request.id, ...answer(request) });
}
