"""Stands for a script of the reader's, whatever its arguments."""

import tickline

for step in range(25):
    tickline.step(step)
    with tickline.range("work"):
        sum(range(1000))
