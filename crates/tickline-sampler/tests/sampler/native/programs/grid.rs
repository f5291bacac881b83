//! Sorts for ever.

mod grid {
    pub struct Grid<T>(pub Vec<T>);

    impl<T: Ord> Grid<T> {
        #[inline(never)]
        pub fn order(&mut self) {
            self.0.sort_unstable(); // order
            std::hint::black_box(self);
        }
    }
}

fn main() {
    println!("started");
    loop {
        grid::Grid((0..100_000_u32).map(|index| index.wrapping_mul(0x9e37_79b9)).collect()).order();
    }
}
