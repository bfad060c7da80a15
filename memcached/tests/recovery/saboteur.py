"""Gives orders to saboteur.c."""

import mmap
import shutil
import struct

from mcsdrob.server import build_dir

LIBRARY = build_dir() / "lib-tests/saboteur.so"


class Saboteur:
    def __init__(self, folder):
        """A server that has given up root must be able to load it again."""
        folder.chmod(0o755)
        path = folder / "orders"
        path.write_bytes(bytes(mmap.PAGESIZE))
        path.chmod(0o666)
        with path.open("r+b") as file:
            self.orders = mmap.mmap(file.fileno(), 0)
        self.env = {"LD_PRELOAD": str(shutil.copy(LIBRARY, folder)), "SABOTEUR_ORDERS": str(path)}

    def order(self, deed, thread, call="pthread_mutex_lock", times=1):
        self.orders[:4] = bytes(4)
        self.orders[4:68] = struct.pack("32s16s16s", call.encode(), thread.encode(), deed.encode())
        self.orders[:4] = struct.pack("i", times)
