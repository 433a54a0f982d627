-- A loop of a different length in each iteration.
-- sizes: small=33 cpu=700 gpu=8000

import "../workloads/random"

entry gen (n: i64) = floats 1 n

def escape (re: f32) (im: f32) =
  let (_, _, steps) =
    loop (x, y, k) = (0, 0, 0i32) while k < 100 && x * x + y * y < 4 do
      (x * x - y * y + re, 2 * x * y + im, k + 1)
  in steps

-- Points near the edge escape at a step that depends on rounding, so only the total is given.
entry main [n] (xs: [n]f32) =
  let scaled i = f32.i64 i / f32.i64 (length xs)
  let steps = opaque (tabulate_2d n n (\i j -> escape (3 * scaled j - 2) (2 * scaled i - 1)))
  in f32.i64 (i64.sum (map i64.i32 (flatten steps)))
