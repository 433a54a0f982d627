-- Top-level constants, reached directly and through calls.
-- ==
-- entry: square
-- input { 3i64 } output { 9i64 }

-- ==
-- entry: through_calls
-- input { [0i64, 2i64] } output { [2i64, 14i64] }

-- ==
-- entry: neither
-- input { 1 } output { 2 }

def squares = scan (+) 0 (map (\i -> i64.max 0 (2 * i - 1)) (iota 10))

def odds = filter (\i -> i % 2 == 1) (opaque [1i64, 2, 5, 7])

#[noinline]
def odd_at (i: i64) = odds[i]

#[noinline]
def twice_odd_at (i: i64) = 2 * odd_at i

entry square (i: i64) = squares[i]

entry through_calls (is: []i64) = map twice_odd_at is

entry neither (x: i32) = x + 1
