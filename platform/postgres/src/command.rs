//! Running a program to its end.

use std::process::Command;

use anyhow::{Context, Result, bail};

/// Returns what the program printed, or its complaint as an error of one line.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!("{} ({})", complaint.split_whitespace().collect::<Vec<_>>().join(" "), output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
