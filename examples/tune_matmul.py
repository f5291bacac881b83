"""Times matmul.py's kernel with each tile, and prints the fastest in full."""

import tickline
from matmul import SIZE, Product

TILES = [(1, 1), (1, 4), (1, 16), (2, 16), (4, 16), (8, 16), (16, 16), (32, 16)]


def measure(rows: int, columns: int) -> tickline.Measurement:
    product = Product(rows, columns)
    result = tickline.bench(
        product.launch, name=f"{rows} x {columns}", stream=product.queue, flops=2 * SIZE**3, time_limit_s=3
    )
    product.check()
    noise = "too few samples" if result.noise_pct is None else f"±{result.noise_pct:.1f}%"
    print(f"{result.name:>7} {result.median_s * 1e3:8.2f} ms  {noise}")
    return result


if __name__ == "__main__":
    results = [measure(*tile) for tile in TILES]
    print(f"\n{min(results, key=lambda result: result.median_s)}")
