-- Conway's game on a torus: a stencil of bytes with wrapped edges.
-- sizes: small=33 cpu=1500 gpu=8000

import "../workloads/random"

entry gen (n: i64) = map (map (\x -> i8.bool (x < 0.4))) (matrix 1 n n)

def next [n] (a: [n][n]i8) (i: i64) (j: i64) =
  let at y x = a[(i + y) % n, (j + x) % n]
  let around = at (-1) (-1) + at (-1) 0 + at (-1) 1 + at 0 (-1) + at 0 1 + at 1 (-1) + at 1 0 + at 1 1
  in i8.bool (around == 3 || (around == 2 && a[i, j] == 1))

entry main [n] (a: [n][n]i8) = iterate 10 (\a -> tabulate_2d n n (next a)) a
