"""Print the share of a command's processor time that the calling thread takes.

python benchmarks/serial.py pca tile.tif -o out.tif --components 3 -q

That thread starts up, samples, merges and writes, so more cores cannot shorten its time.
"""

import sys
import time

from rspca.frontends.cli import main

main(sys.argv[1:], standalone_mode=False)
own, total = time.thread_time(), time.process_time()
print(f"{own:.1f} s of {total:.1f} s ({own / total:.0%})")
