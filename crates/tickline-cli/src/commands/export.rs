use super::reading::Reading;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    arguments.reading.open()?;
    anyhow::bail!("this command is not built yet")
}
