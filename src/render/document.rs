//! A page as plain blocks, written for a terminal or as Markdown. Whatever text goes in stays text.

use console::Style;

use super::safe;
use crate::model::text::{self, fenced};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Doubt,
    Bad,
    Faint,
}

#[derive(Default)]
pub struct Document {
    blocks: Vec<Block>,
}

enum Block {
    Heading(usize, Tone, String),
    Paragraph(String),
    Item(Tone, String),
    Code(&'static str, String),
    /// The first row names the columns.
    Table(Vec<Vec<String>>),
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Good => Style::new().green(),
            Self::Doubt => Style::new().yellow(),
            Self::Bad => Style::new().red(),
            Self::Faint => Style::new().dim(),
        }
    }

    fn mark(self) -> &'static str {
        match self {
            Self::Good => "✓",
            Self::Doubt => "?",
            Self::Bad => "✗",
            Self::Plain | Self::Faint => "",
        }
    }
}

fn line(text: impl AsRef<str>) -> String {
    text::one_line(&safe(text.as_ref()), 4000)
}

impl Document {
    pub fn heading(&mut self, level: usize, tone: Tone, text: impl AsRef<str>) {
        self.blocks.push(Block::Heading(level, tone, line(text)));
    }

    pub fn paragraph(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Paragraph(line(text)));
    }

    pub fn field(&mut self, label: &'static str, text: impl AsRef<str>) {
        self.paragraph(format!("{label}: {}", text.as_ref()));
    }

    pub fn item(&mut self, tone: Tone, text: impl AsRef<str>) {
        self.blocks.push(Block::Item(tone, line(text)));
    }

    pub fn code(&mut self, language: &'static str, text: &str) {
        self.blocks.push(Block::Code(language, safe(text.trim_end())));
    }

    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>) {
        self.blocks.push(Block::Table(rows.into_iter().map(|row| row.iter().map(line).collect()).collect()));
    }

    /// Prose is wrapped on a terminal, and left whole in a pipe, where it may be searched.
    pub fn terminal(&self) -> String {
        let width = console::Term::stdout()
            .size_checked()
            .map_or(usize::MAX, |(_, columns)| usize::from(columns).clamp(40, 120));
        let wrap = |text: &str, first: &str, rest: &str| {
            let options =
                textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest).break_words(false);
            textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        };
        self.join(true, |block| match block {
            Block::Heading(_, tone, text) => tone.style().bold().apply_to(wrap(text, "", "")).to_string(),
            Block::Paragraph(text) => wrap(text, "  ", "  "),
            Block::Item(tone, text) => {
                let mark = if tone.mark().is_empty() { "·" } else { tone.mark() };
                wrap(text, &format!("  {} ", tone.style().apply_to(mark)), "    ")
            }
            Block::Code(language, text) => text::join(text.lines().map(|it| code_line(language, it)), "\n"),
            Block::Table(rows) => {
                let width = |column| {
                    rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max()
                };
                let widths: Vec<usize> = (0..).map_while(width).collect();
                let row = |row: &Vec<String>| {
                    text::join(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")), "  ")
                };
                text::join(rows.iter().map(|cells| format!("  {}", row(cells).trim_end())), "\n")
            }
        })
    }

    pub fn markdown(&self) -> String {
        self.join(false, |block| match block {
            Block::Heading(level, _, text) => format!("{} {}", "#".repeat(*level), escape(text)),
            Block::Paragraph(text) => escape(text),
            Block::Item(tone, text) => format!("- {}", format!("{} {}", tone.mark(), escape(text)).trim_start()),
            Block::Code(language, text) => fenced(text, language),
            Block::Table(rows) => {
                let row = |row: &Vec<String>| {
                    format!("| {} |", text::join(row.iter().map(|it| escape(&it.replace('`', "'"))), " | "))
                };
                let mut lines: Vec<_> = rows.iter().map(row).collect();
                lines.insert(lines.len().min(1), format!("|{}", " --- |".repeat(rows.first().map_or(0, Vec::len))));
                lines.join("\n")
            }
        })
    }

    /// Blank lines part the blocks, except the items of a list; if `tight`, only headings and tables get one.
    fn join(&self, tight: bool, write: impl Fn(&Block) -> String) -> String {
        let mut out = String::new();
        for (at, block) in self.blocks.iter().enumerate() {
            let close = match (self.blocks[..at].last(), block) {
                (None, _) | (Some(Block::Item(..)), Block::Item(..)) => true,
                (_, Block::Heading(..)) | (Some(Block::Table(_)), _) => false,
                _ => tight,
            };
            out += &format!("{}{}\n", if close { "" } else { "\n" }, write(block));
        }
        out
    }
}

fn code_line(language: &str, line: &str) -> String {
    let style = match (language, line.chars().next()) {
        ("diff", Some('+')) => Tone::Good.style(),
        ("diff", Some('-')) => Tone::Bad.style(),
        ("sh", _) => Style::new().cyan(),
        _ => Tone::Faint.style(),
    };
    format!("      {}", style.apply_to(line))
}

/// Leaves simple code spans, and takes the meaning out of all other markup, mentions included.
fn escape(text: &str) -> String {
    let pieces: Vec<&str> = text.split('`').collect();
    let spans = pieces.len() % 2 == 1 && !text.contains("``");
    let mut out = String::new();
    for (at, piece) in pieces.iter().enumerate() {
        out += if at == 0 {
            ""
        } else if spans {
            "`"
        } else {
            "\\`"
        };
        if spans && at % 2 == 1 {
            out += piece;
            continue;
        }
        let mut before = ' ';
        for c in piece.chars() {
            match c {
                '<' => out += "&lt;",
                '@' if !before.is_alphanumeric() => out += "&#64;",
                '_' if before.is_alphanumeric() => out.push(c),
                '\\' | '*' | '_' | '[' | ']' | '|' | '~' | '&' => out.extend(['\\', c]),
                '#' | '>' | '-' | '+' | '=' if out.is_empty() => out.extend(['\\', c]),
                _ => out.push(c),
            }
            before = c;
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_control_codes_stay_text() {
        let mut page = Document::default();
        page.paragraph("# \u{1b}[2J<img src=x> [a](b) `<kept>` @all\n# more");
        page.paragraph("\\`<b>` `");
        page.code("text", "```\n<b>\u{7}");
        let expected = "\\# &lt;img src=x> \\[a\\](b) `<kept>` &#64;all # more\n\n\\\\\\`&lt;b>\\` \\`\n\n````text\n```\n<b>\n````\n";
        assert_eq!(page.markdown(), expected);
        assert!(!page.terminal().contains(['\u{1b}', '\u{7}']));
    }
}
