//! What Nsight Systems says that it has lost.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use tickline_trace::model::Error;

use crate::sqlite::Database;

/// From `ENUM_DIAGNOSTIC_SEVERITY_LEVEL`.
const ERROR: i64 = 3;
const MOST_QUOTED: usize = 8;
const LONGEST_QUOTE: usize = 160;

fn tells_of_loss(text: &str) -> bool {
    static LOSS: LazyLock<Regex> = LazyLock::new(|| {
        let signs =
            r"(?i-u)(^| )(lost|dropped|discarded|throttled|incomplete|not all|(might|may) be missing)\b";
        Regex::new(signs).expect("the pattern is valid")
    });
    LOSS.is_match(text) && !text.contains("dropped: 0.")
}

pub fn read(database: &mut Database<'_>) -> Result<(), Error> {
    let (mut quotes, mut more) = (BTreeSet::new(), 0);
    database.each("DIAGNOSTIC_EVENT", &["severity", "text"], |row| {
        let text = Vec::from_iter(row.text(1).unwrap_or_default().split_whitespace()).join(" ");
        if row.integer(0) == Some(ERROR) || tells_of_loss(&text) {
            // A container seldom allows sampling, which costs the ranges nothing.
            let is_loss = tells_of_loss(&text) || !text.contains("sampl");
            let mut quote: String = text.chars().take(LONGEST_QUOTE).collect();
            quote.extend((quote.len() < text.len()).then_some('…'));
            match quotes.len() < MOST_QUOTED {
                true => drop(quotes.insert((quote, is_loss))),
                false => more += u64::from(is_loss && !quotes.contains(&(quote, is_loss))),
            }
        }
    })?;
    for (quote, is_loss) in quotes {
        let text = format!("Nsight Systems says `{quote}`");
        match is_loss {
            true => database.health.lose("producer_lost_events", text),
            false => database.health.note("producer_could_not_sample", text),
        }
    }
    database.health.lose_counted("producer_lost_events", more, "further errors and losses of Nsight Systems");
    Ok(())
}
