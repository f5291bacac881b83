//! The demo's program: conjugate gradients on a square grid, each thread taking a band of rows.

use std::sync::{Barrier, Mutex, RwLock};

use tickline::range;

pub struct Solution {
    pub iterations: u64,
    pub largest_error: f64,
}

/// What the threads share: the search direction, and a sum over all of them.
struct Team {
    side: usize,
    direction: RwLock<Vec<f64>>,
    terms: Mutex<Vec<f64>>,
    barrier: Barrier,
}

impl Team {
    fn wait(&self) {
        let _wait = range!("wait");
        self.barrier.wait();
    }

    fn dot(&self, member: usize, a: &[f64], b: &[f64]) -> f64 {
        let _dot = range!("dot");
        let term = a.iter().zip(b).map(|(a, b)| a * b).sum();
        self.terms.lock().expect("no thread panics")[member] = term;
        self.wait();
        let sum = self.terms.lock().expect("no thread panics").iter().sum();
        self.wait();
        sum
    }

    fn share(&self, first: usize, band: &[f64]) {
        let _exchange = range!("exchange"; bytes = size_of_val(band));
        self.direction.write().expect("no thread panics")[first..][..band.len()].copy_from_slice(band);
        self.wait();
    }
}

/// The five-point Laplacian of `grid`, for the band that starts at cell `first`.
fn multiply(side: usize, grid: &[f64], first: usize, band: &mut [f64]) {
    let _multiply = range!("multiply");
    let at = |cell: usize| grid.get(cell).copied().unwrap_or(0.0);
    for (cell, product) in (first..).zip(band) {
        let left = if cell % side > 0 { at(cell - 1) } else { 0.0 };
        let right = if cell % side < side - 1 { at(cell + 1) } else { 0.0 };
        *product = 4.0 * at(cell) - left - right - at(cell.wrapping_sub(side)) - at(cell + side);
    }
}

fn solve_band(team: &Team, member: usize, cells: std::ops::Range<usize>, exact: &[f64]) -> Solution {
    tickline::set_thread_name(&format!("solver {member}"));
    let mut phase = range!("set up");
    let (mut guess, mut product) = (vec![0.0; cells.len()], vec![0.0; cells.len()]);
    let mut residual = vec![0.0; cells.len()];
    multiply(team.side, exact, cells.start, &mut residual);
    let mut direction = residual.clone();
    let mut norm = team.dot(member, &residual, &residual);
    let (target, mut iterations) = (norm * 1e-16, 0);

    phase.next("solve");
    while norm > target {
        if member == 0 {
            tickline::step(iterations);
            tickline::counter("residual", norm.sqrt());
        }
        let _iteration = range!("iteration");
        team.share(cells.start, &direction);
        multiply(team.side, &team.direction.read().expect("no thread panics"), cells.start, &mut product);
        let length = norm / team.dot(member, &direction, &product);
        let update = range!("update");
        guess.iter_mut().zip(&direction).for_each(|(guess, direction)| *guess += length * direction);
        residual.iter_mut().zip(&product).for_each(|(residual, product)| *residual -= length * product);
        update.end();
        let previous = std::mem::replace(&mut norm, team.dot(member, &residual, &residual));
        let _turn = range!("new direction");
        direction
            .iter_mut()
            .zip(&residual)
            .for_each(|(old, residual)| *old = residual + norm / previous * *old);
        iterations += 1;
    }
    let errors = guess.iter().zip(&exact[cells]).map(|(guess, exact)| (guess - exact).abs());
    Solution { iterations, largest_error: errors.fold(0.0, f64::max) }
}

/// Solves for a right-hand side whose solution is known, so that the error can be told.
pub fn solve_poisson(side: usize, threads: usize) -> Solution {
    let cells = side * side;
    let exact: Vec<f64> =
        (0..cells).map(|cell| ((cell % side) as f64 * 0.05).sin() * (cell / side) as f64).collect();
    let (direction, terms) = (RwLock::new(vec![0.0; cells]), Mutex::new(vec![0.0; threads]));
    let (team, exact) = (&Team { side, direction, terms, barrier: Barrier::new(threads) }, &exact);
    let band = |member: usize| cells * member / threads..cells * (member + 1) / threads;
    std::thread::scope(|scope| {
        let members: Vec<_> = (0..threads)
            .map(|member| scope.spawn(move || solve_band(team, member, band(member), exact)))
            .collect();
        let solutions = members.into_iter().map(|member| member.join().expect("no thread panics"));
        solutions.max_by(|a, b| a.largest_error.total_cmp(&b.largest_error)).expect("there is a thread")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_solver_finds_the_known_solution() {
        let solution = super::solve_poisson(24, 3);
        assert!(solution.iterations > 10 && solution.largest_error < 1e-5);
    }
}
