-- A seven-point stencil whose edges are a branch.
-- sizes: small=9 cpu=150 gpu=500

import "../workloads/random"

entry gen (n: i64) = tabulate_3d n n n (\i j k -> f64.f32 (unit 1 (i * n * n + j * n + k)))

def step [n] (a: [n][n][n]f64) =
  tabulate_3d n n n (\i j k ->
                       if i == 0 || j == 0 || k == 0 || i == n - 1 || j == n - 1 || k == n - 1
                       then a[i, j, k]
                       else (a[i - 1, j, k] + a[i + 1, j, k] + a[i, j - 1, k]
                             + a[i, j + 1, k] + a[i, j, k - 1] + a[i, j, k + 1]) / 6)

entry main [n] (a: [n][n][n]f64) = iterate 5 step a
