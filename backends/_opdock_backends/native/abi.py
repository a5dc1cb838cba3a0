"""The structures of abi.h that a library exports."""

from __future__ import annotations

from ctypes import CFUNCTYPE, Structure, c_bool, c_int, c_int32, c_int64, c_void_p


class Entry(Structure):
    """The start of od_entry."""

    _fields_ = (("abi_version", c_int32), ("row_inputs", c_int32))


class Fold(Structure):
    """od_fold, with the functions that Python calls."""

    _fields_ = (
        ("abi_version", c_int32),
        ("state_size", c_int32),
        ("group_size", c_int32),
        ("large", c_bool),
        ("second", c_void_p),
        ("start", CFUNCTYPE(None, c_void_p, c_int, c_void_p)),
        ("fold", c_void_p),
        ("halve", c_void_p),
        ("finish", CFUNCTYPE(None, c_void_p, c_int, c_void_p, c_void_p, c_void_p)),
        ("save", c_void_p),
        ("load", CFUNCTYPE(None, c_void_p, c_void_p, c_int)),
        ("join", CFUNCTYPE(None, c_void_p, c_void_p, c_int64, c_void_p)),
    )


class Loop(Structure):
    """The start of od_loop, of loop/abi.h."""

    _fields_ = (("lanes", c_int), ("apart", c_int))
