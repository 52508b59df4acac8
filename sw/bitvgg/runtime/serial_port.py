"""Reads and writes an ECP5 system's bus through its serial bridge. Nothing unchecked is ever returned."""

import errno
import os
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import serial
from serial.tools.list_ports import comports

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array
from bitvgg_target.serial_link import LINK_BASE, LINK_IDENTITY, LINK_VERSION, WRITE_BIT, LinkRegister

from .errors import HardwareError

# An exchange takes a tenth of a second at most, so this much silence means that no answer is coming.
PATIENCE_SECONDS = 2.0
_EXCHANGE_SECONDS = 0.1
# The bridge drops a command that is not whole after 100 ms. One of these takes 45 ms at the slowest rate.
_BURST_WORDS = 128
# By then the bridge has dropped whatever an earlier program left half sent.
_QUIET_SECONDS = 0.25
_COMMAND = struct.Struct(">BBI")
_WRITE, _READ = 1, 2
_WORD_BYTES = 4
_BITS_A_BYTE = 10
_CHECKSUM_ADDRESS = LINK_BASE + _WORD_BYTES * LinkRegister.CHECKSUM


class LinkError(HardwareError):
    """Bytes were lost or changed. They may have landed anywhere, so the board holds nothing to trust."""


class SerialPort:
    """Addresses count bytes, and data is arrays of 32-bit words. Writes wait for the next read or `check`."""

    def __init__(self, device: str, baud: int, patience: float | None = None) -> None:
        self.device, self._patience = device, patience or PATIENCE_SECONDS
        self._exchange_words = max(_BURST_WORDS, int(baud / _BITS_A_BYTE * _EXCHANGE_SECONDS) // _WORD_BYTES)
        self._unsent = bytearray()
        self._checksum = 0
        self._failure: str | None = None
        self._port = _open(device, baud, self._patience)
        try:
            self.memory_bytes = self._greet(baud)
        except BaseException:
            self.close()
            raise

    def write(self, address: int, words: Array, progress: Callable[[int], object] | None = None) -> None:
        for start in range(0, len(words), _BURST_WORDS):
            burst, first = words[start : start + _BURST_WORDS], address // _WORD_BYTES + start
            self._unsent += _COMMAND.pack(_WRITE, len(burst), first) + burst.astype(">u4").tobytes()
            self._record(first | 1 << WRITE_BIT, burst)
            if len(self._unsent) >= self._exchange_words * _WORD_BYTES:
                self.check()
            if progress:
                progress(len(burst) * _WORD_BYTES)

    def read(self, address: int, count: int, progress: Callable[[int], object] | None = None) -> Array:
        words = np.empty(count, "<u4")
        for start in range(0, count, self._exchange_words):
            part = words[start : start + self._exchange_words]
            part[:] = self._exchange(address + start * _WORD_BYTES, len(part))
            if progress:
                progress(part.nbytes)
        return words

    def check(self) -> None:
        """Send the writes that wait, and make sure that the board made exactly those."""
        self._exchange(0, 0)

    def close(self) -> None:
        self._failure = "the port has been closed"
        self._port.close()

    def _exchange(self, address: int, count: int) -> Array:
        if self._failure:
            raise LinkError(f"{self.device}: {self._failure}; open the back end again")
        self._failure = "a transfer was cut short"
        request = self._unsent + _reads(address, count) + _reads(_CHECKSUM_ADDRESS, 1)
        self._unsent = bytearray()
        with self._noting_a_lost_port():
            reply = self._ask(request, (count + 1) * _WORD_BYTES)
        if len(reply) < (count + 1) * _WORD_BYTES:
            raise self._failed(
                f"the board stopped answering for {self._patience:g} s: bytes were lost, or it lost power"
            )
        words = np.frombuffer(reply, ">u4")
        self._record(address // _WORD_BYTES, words[:-1])
        if int(words[-1]) != self._checksum:
            raise self._failed("the checksums differ: bytes were corrupted or lost, or the board was reset")
        self._record(_CHECKSUM_ADDRESS // _WORD_BYTES, words[-1:])
        self._failure = None
        return words[:-1]

    def _ask(self, request: bytes | bytearray, size: int) -> bytes:
        """The reply, which is short if the board falls silent."""
        reply = b""
        with suppress(serial.SerialTimeoutException):
            self._port.write(request)
            # With no more than has arrived, each read waits for one byte: only silence counts as late.
            while len(reply) < size and (
                more := self._port.read(min(max(self._port.in_waiting, 1), size - len(reply)))
            ):
                reply += more
        return reply

    def _record(self, first: int, words: Array) -> None:
        accesses = np.empty((len(words), 2), "<u4")
        accesses[:, 0], accesses[:, 1] = np.arange(first, first + len(words), dtype=np.int64), words
        self._checksum = zlib.crc32(accesses.tobytes(), self._checksum)

    def _failed(self, cause: str) -> LinkError:
        self._failure = cause
        return LinkError(f"{self.device}: {cause}; check the cable, and run again")

    @contextmanager
    def _noting_a_lost_port(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failed("the port has gone, as when its cable is pulled") from error

    def _greet(self, baud: int) -> int:
        """The size of the SDRAM. Whatever is on the port gets one read command, until it is known."""
        size = (LinkRegister.CHECKSUM + 1) * _WORD_BYTES
        with self._noting_a_lost_port():
            is_quiet = self._drain()
            reply = self._ask(_reads(LINK_BASE, size // _WORD_BYTES), size) if is_quiet else b""
        if is_quiet and not reply:
            raise BitvggError(
                f"nothing answers on {self.device} at {baud:,} baud: is that the board's port,"
                " and has bitvgg.bit been loaded since it was powered?"
            )
        if not reply.startswith(LINK_IDENTITY.to_bytes(_WORD_BYTES, "big")):
            did = f"answered {reply[:_WORD_BYTES].hex()}" if is_quiet else "talks without being asked"
            raise BitvggError(
                f"wrong bitstream: {self.device} {did}, which bitvgg's system at {baud:,} baud does not;"
                " load bitvgg.bit, and check the port"
            )
        if len(reply) < size:
            raise self._failed("the board's answer was cut short: bytes were lost")
        checksum = np.frombuffer(reply, ">u4")[-1:]
        self._checksum = int(checksum[0])
        self._record(_CHECKSUM_ADDRESS // _WORD_BYTES, checksum)
        known = self.read(LINK_BASE, LinkRegister.MEMORY_BYTES + 1)
        if known[LinkRegister.VERSION] != LINK_VERSION:
            raise BitvggError(
                f"wrong bitstream: its link has version {known[LinkRegister.VERSION]}, and this driver needs"
                f" {LINK_VERSION}; rebuild it with `make bitstream`"
            )
        return int(known[LinkRegister.MEMORY_BYTES])

    def _drain(self) -> bool:
        """Drop the answers to an earlier program. False if the port never falls quiet."""
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            self._port.read(self._port.in_waiting)
            time.sleep(_QUIET_SECONDS)
            if not self._port.in_waiting:
                return True
        return False


def _reads(address: int, count: int) -> bytes:
    return b"".join(
        _COMMAND.pack(_READ, min(_BURST_WORDS, count - start), address // _WORD_BYTES + start)
        for start in range(0, count, _BURST_WORDS)
    )


def _open(device: str, baud: int, patience: float) -> serial.Serial:
    try:
        port = serial.Serial(device, baud, timeout=patience, write_timeout=patience, exclusive=True)
    except (OSError, ValueError) as error:
        raise BitvggError(f"cannot open {device}: {_why_not(error)}; {known_ports()}") from error
    # Or an FTDI chip holds each short answer back for 16 ms. Only Linux's USB ports have this setting.
    with suppress(ValueError, NotImplementedError, AttributeError):
        port.set_low_latency_mode(True)
    return port


def _why_not(error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.EWOULDBLOCK | errno.EBUSY:
            return "another program is using it"
        case errno.EACCES:
            return "permission denied, which joining the group that owns it (usually dialout) mends"
        case int(number):
            return os.strerror(number).lower()
        case _:
            return f"it does not work as a serial port at that rate ({error})"


def known_ports() -> str:
    ports = [f"{port.device} ({port.description})" for port in sorted(comports()) if port.vid is not None]
    return (
        f"the USB serial ports here are {', '.join(ports)}" if ports else "no USB serial port is plugged in"
    )
