//! What a step did, and assertions on it. One that fails shows the command line and all its output.

use std::fmt;
use std::process::{ExitStatus, Output};

use super::schemas;

/// A step that has ended.
pub struct Finished {
    command_line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// `stdout` as it was written, for output that is not text.
    pub stdout_bytes: Vec<u8>,
}

impl Finished {
    pub(super) fn new(command_line: String, output: Output) -> Self {
        Self {
            command_line,
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            stdout_bytes: output.stdout,
        }
    }

    /// Requires this exit code.
    #[track_caller]
    pub fn with_code(self, code: i32) -> Self {
        assert!(
            self.status.code() == Some(code),
            "expected exit code {code} from {self}"
        );
        self
    }

    /// Requires exactly this output.
    #[track_caller]
    pub fn with_stdout(self, expected: &str) -> Self {
        assert!(
            self.stdout == expected,
            "expected stdout to be {expected:?} from {self}"
        );
        self
    }

    /// Requires exactly these diagnostics.
    #[track_caller]
    pub fn with_stderr(self, expected: &str) -> Self {
        assert!(
            self.stderr == expected,
            "expected stderr to be {expected:?} from {self}"
        );
        self
    }

    #[track_caller]
    pub fn with_stdout_containing(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "expected {text:?} in the stdout of {self}"
        );
        self
    }

    #[track_caller]
    pub fn with_stderr_containing(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "expected {text:?} in the stderr of {self}"
        );
        self
    }

    /// The output, which must be JSON. If it is a report of our command's, it must fit its schema.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let report = match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        };
        if let Some(arguments) = self.command_line.strip_prefix("offloadkit ") {
            let subcommand = arguments.split(' ').next().unwrap();
            if let Some(violation) = schemas::violation(subcommand, &report) {
                panic!("{violation}\nin the output of {self}");
            }
        }
        report
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "`{}` ({})", self.command_line, self.status)?;
        writeln!(out, "--- stdout\n{}", self.stdout)?;
        writeln!(out, "--- stderr\n{}", self.stderr)
    }
}
