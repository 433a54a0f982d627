"""Calls the library of opaques.kz through futhark-ffi."""

import importlib

futhark = importlib.import_module("futhark_ffi").Futhark(importlib.import_module("_lib"), profiling=True)

stored = bytes(futhark.store_secret(futhark.hide(4)))
assert futhark.reveal(futhark.restore_secret(stored)) == 10

numbers = b"\x02" + bytes(7) + b"\x05\0\0\0\x06\0\0\0"
bag = futhark.restore_bag(2 * (b"b\x02\0 f32" + bytes(4)) + b"b\x02\x01 i32" + numbers)
_, items, count = futhark.unpackzq(bag)
assert (list(futhark.from_futhark(items)), count) == ([5, 6], 2)

try:
    futhark.nothing(0)
    raise AssertionError("the call did not fail")
except ValueError as error:
    assert "not positive" in str(error)
assert futhark.nothing(1) == ()
assert '"duration"' in futhark.report()
