"""relay.py FIRST SECOND CAPTURE: joins two new tun devices by a link that delays, reorders and loses packets.

It copies what crosses to the file CAPTURE, and runs until it is killed, or for ten minutes.
"""

import fcntl
import heapq
import os
import random
import select
import struct
import sys
import time
from contextlib import suppress

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
LOSS, DELAYS = 0.02, (0.002, 0.004)


def device(name: str) -> int:
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return tun


def main() -> None:
    first, second = map(device, sys.argv[1:3])
    dice, end = random.Random(1), time.monotonic() + 600
    under_way: list[tuple[float, int, bytes]] = []
    with open(sys.argv[3], "ab", buffering=0) as capture:
        while (now := time.monotonic()) < end:
            while under_way and under_way[0][0] <= now:
                _, to, packet = heapq.heappop(under_way)
                # A device that is not up yet refuses it.
                with suppress(OSError):
                    os.write(to, packet)
            for tun in select.select([first, second], [], [], under_way[0][0] - now if under_way else 1)[0]:
                packet = os.read(tun, 1 << 16)
                capture.write(packet)
                if dice.random() >= LOSS:
                    heapq.heappush(under_way, (time.monotonic() + dice.uniform(*DELAYS), first + second - tun, packet))


main()
