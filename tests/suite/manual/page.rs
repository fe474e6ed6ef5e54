//! Reading a page of the manual, and running its examples.
//!
//! In a `console` block, a line that begins with `$ ` is a command, and the lines under it are all
//! that it prints. There, `...` stands for any text. A command must succeed, unless the next one
//! shows its exit code. A block whose first line is a comment with a file's name is that file.

use std::fs;

use crate::support::paths::in_repository;
use crate::support::{BUILD_TIME_LIMIT, Scratch, Step};

const FENCE: &str = "```";
const PROMPT: &str = "$ ";
const ANY_TEXT: &str = "...";
const SHOW_EXIT_CODE: &str = "echo $?";

pub struct Page {
    pub path: String,
    /// The lines outside any block.
    pub prose: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

struct Example {
    command: String,
    shown: String,
}

impl Block {
    /// The file that the block stands for, if it names one.
    pub fn file_name(&self) -> Option<&str> {
        let (marker, name) = self.text.lines().next()?.split_once(' ')?;
        let is_comment = marker == "//" || marker == "#";
        (is_comment && !name.contains(' ')).then_some(name)
    }
}

impl Page {
    /// Reads a page, by its path in the repository.
    pub fn read(path: &str) -> Self {
        let text = fs::read_to_string(in_repository(path)).unwrap();
        let mut prose = Vec::new();
        let mut blocks = Vec::new();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let Some(language) = line.strip_prefix(FENCE) else {
                prose.push(line.to_owned());
                continue;
            };
            let inside = lines.by_ref().take_while(|line| *line != FENCE);
            blocks.push(Block {
                language: language.to_owned(),
                text: inside.map(|line| format!("{line}\n")).collect(),
            });
        }
        let path = path.to_owned();
        Self {
            path,
            prose,
            blocks,
        }
    }

    pub fn has_examples(&self) -> bool {
        !self.examples().is_empty()
    }

    fn examples(&self) -> Vec<Example> {
        let mut examples: Vec<Example> = Vec::new();
        let consoles = self
            .blocks
            .iter()
            .filter(|block| block.language == "console");
        for line in consoles.flat_map(|block| block.text.split_inclusive('\n')) {
            if let Some(command) = line.strip_prefix(PROMPT) {
                examples.push(Example {
                    command: command.to_owned(),
                    shown: String::new(),
                });
                continue;
            }
            let example = examples.last_mut().expect("output before any command");
            if example.command.ends_with("\\\n") {
                example.command += line;
            } else {
                example.shown += line;
            }
        }
        examples
    }

    /// Makes the files that the page shows.
    pub fn write_files(&self, scratch: &Scratch) {
        for block in &self.blocks {
            if let Some(name) = block.file_name() {
                scratch.write(name, &block.text);
            }
        }
    }

    /// Types the page's commands into one `bash`, and requires each to print what the page shows.
    #[track_caller]
    pub fn assert_examples_hold(&self, scratch: &Scratch, bash: Step) {
        self.write_files(scratch);
        let examples = self.examples();
        assert!(!examples.is_empty(), "{} has no example", self.path);

        let records = Scratch::new();
        let script = script(&examples, &records);
        let shell = bash.args(&["-o", "pipefail", "-c", &script]);
        shell.within(BUILD_TIME_LIMIT).succeeds();

        let mut faults = String::new();
        for (number, Example { command, shown }) in examples.iter().enumerate() {
            let printed = records.read_text(&format!("{number}.printed"));
            let code = records.read_text(&format!("{number}.code"));
            let next = examples.get(number + 1);
            let may_fail = next.is_some_and(|next| next.command.trim() == SHOW_EXIT_CODE);
            if !is_shown_by(&printed, shown) || (code.trim() != "0" && !may_fail) {
                faults += &format!(
                    "\n$ {command}{printed}-- with exit code {code}-- but the page has\n{shown}"
                );
            }
        }
        assert!(faults.is_empty(), "in {}:{faults}", self.path);
    }
}

/// A script that records each command's output and exit code, and leaves that code in `$?`.
fn script(examples: &[Example], records: &Scratch) -> String {
    let mut script = String::new();
    for (number, example) in examples.iter().enumerate() {
        let record = records.absolute(&number.to_string());
        script += &format!("{{\n{}}} >'{record}.printed' 2>&1\n", example.command);
        script += &format!("code=$?; echo $code >'{record}.code'; (exit $code)\n");
    }
    script + "true"
}

fn is_shown_by(printed: &str, shown: &str) -> bool {
    let Some((start, shown_after)) = shown.split_once(ANY_TEXT) else {
        return printed == shown;
    };
    let Some(rest) = printed.strip_prefix(start) else {
        return false;
    };
    // On a line of its own, it may also stand for no line at all.
    let is_whole_line = start.is_empty() || start.ends_with('\n');
    let shown_after = match shown_after.strip_prefix('\n') {
        Some(next_lines) if is_whole_line => next_lines,
        _ => shown_after,
    };
    let mut endings = (0..=rest.len()).filter_map(|offset| rest.get(offset..));
    endings.any(|ending| is_shown_by(ending, shown_after))
}

#[test]
fn only_the_dots_match_other_text() {
    assert!(is_shown_by("0: EPYC (Host)\n", "0: ... (Host)\n"));
    assert!(is_shown_by("a\nb\nc\n", "a\n...\nc\n"));
    assert!(is_shown_by("a\nc\n", "a\n...\nc\n"));
    assert!(!is_shown_by("a\nb\n", "a\n"));
    assert!(!is_shown_by("a\nb\n", "a\n...\nc\n"));
    assert!(!is_shown_by("warning\n", ""));
}
