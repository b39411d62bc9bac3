//! Splits an assembly file into statements, and those into functions.

use std::collections::{HashMap, HashSet};

use crate::instruction::{Instruction, immediate};
use crate::mnemonics::Class;
use crate::registers::Register;
use crate::statements::{GOTO, is_symbol_character, split_label, statements};
use crate::{Error, Problem};

/// A statement inside a function.
#[derive(Clone, Debug)]
pub enum Item {
    Label(String),
    Code(Instruction),
    /// A table branch with its table.
    Switch(Register, Vec<String>),
    /// Constants, and how many bytes they take.
    Data(String, usize),
    /// Padding of at most so many bytes.
    Align(String, usize),
    /// Constants in another section, other than debug information.
    Elsewhere(String),
    /// Anything that takes no room in this section.
    Other(String),
}

pub struct Function {
    pub name: String,
    pub items: Vec<Item>,
    /// Whether GCC wrote all of it, so that its habits can be relied on.
    pub by_gcc: bool,
    /// The positions of the indirect branches that GCC marks as computed `goto`s.
    pub gotos: Vec<usize>,
}

pub enum Piece {
    Text(String),
    /// Constants outside any function, other than debug information.
    Constants(String),
    Function(Function),
}

#[derive(Default)]
pub struct Source {
    pub pieces: Vec<Piece>,
    /// Symbols that are exported, or used other than by a direct branch.
    pub escaping: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Code,
    Data,
    Debug,
}

struct Parser {
    source: Source,
    function_names: HashSet<String>,
    next_label_is_function: bool,
    open: Option<Function>,
    section: Section,
    earlier_sections: Vec<Section>,
}

pub fn parse(text: &str) -> Result<Source, Error> {
    let statements = statements(text);
    let typed = statements.iter().filter_map(|statement| {
        let (name, kind) = statement.strip_prefix(".type")?.split_once(',')?;
        (kind.contains("function") || kind.contains("STT_FUNC")).then(|| name.trim().to_owned())
    });
    let mut parser = Parser {
        source: Source::default(),
        function_names: typed.collect(),
        next_label_is_function: false,
        open: None,
        section: Section::Code,
        earlier_sections: Vec::new(),
    };
    for statement in &statements {
        parser.statement(statement).map_err(|problem| Error {
            function: parser.open.as_ref().map(|open| open.name.clone()),
            statement: statement.replace('\t', " "),
            problem,
        })?;
    }
    parser.close();
    Ok(parser.source)
}

/// The symbols that an expression mentions.
pub fn symbols(text: &str) -> impl Iterator<Item = &str> {
    (text.split(|character| !is_symbol_character(character))).filter(|word| !word.is_empty())
}

impl Parser {
    fn close(&mut self) {
        self.source
            .pieces
            .extend(self.open.take().map(Piece::Function));
    }

    fn push(&mut self, item: Item) {
        match (&mut self.open, item) {
            (Some(function), item) => function.items.push(item),
            (None, Item::Label(name)) => self.source.pieces.push(Piece::Text(name + ":")),
            (None, Item::Elsewhere(text) | Item::Data(text, _)) => {
                self.source.pieces.push(Piece::Constants(text));
            }
            (None, Item::Other(text) | Item::Align(text, _)) => {
                self.source.pieces.push(Piece::Text(text));
            }
            (None, Item::Code(_) | Item::Switch(..)) => unreachable!("code is in a function"),
        }
    }

    fn escape(&mut self, text: &str) {
        if self.section != Section::Debug {
            self.source.escaping.extend(symbols(text).map(Into::into));
        }
    }

    fn statement(&mut self, text: &str) -> Result<(), Problem> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        if let Some(comment) = text.strip_prefix('@') {
            match &mut self.open {
                Some(function) if text == GOTO => function.gotos.push(function.items.len()),
                Some(function) => function.by_gcc = comment.starts_with(" args"),
                None => {}
            }
        } else if let Some((name, _)) = split_label(text) {
            self.label(name);
        } else if rest.trim_start().starts_with('=') {
            self.escape(rest);
            self.push(Item::Other(text.into()));
        } else if word.starts_with('.') {
            let item = self.directive(&word.to_ascii_lowercase(), rest.trim(), text)?;
            self.push(item);
        } else if !is_if_then(word) {
            let instruction = Instruction::parse(text).ok_or(Problem::UnknownInstruction)?;
            if self.open.is_none() || self.section != Section::Code {
                return Err(Problem::OutsideFunction);
            }
            if !matches!(
                instruction.class,
                Class::Branch | Class::CompareBranch | Class::Call
            ) {
                self.escape(rest);
            }
            self.push(Item::Code(instruction));
        }
        Ok(())
    }

    fn label(&mut self, name: &str) {
        let marked = std::mem::take(&mut self.next_label_is_function);
        if self.section != Section::Code {
            self.push(Item::Other(format!("{name}:")));
        } else if marked || self.function_names.contains(name) {
            self.close();
            self.open = Some(Function {
                name: name.into(),
                items: Vec::new(),
                by_gcc: false,
                gotos: Vec::new(),
            });
        } else {
            self.push(Item::Label(name.into()));
        }
    }

    fn enter(&mut self, section: Section) {
        self.earlier_sections.push(self.section);
        self.section = section;
    }

    fn directive(&mut self, word: &str, rest: &str, text: &str) -> Result<Item, Problem> {
        let mut text = text.to_owned();
        let in_code = self.section == Section::Code;
        let first = immediate(rest.split(',').next().unwrap_or(""))
            .unwrap_or(0)
            .max(0) as usize;
        let count = rest.split(',').count();
        let size = match word {
            ".byte" => Some(count),
            ".short" | ".hword" | ".2byte" => Some(2 * count),
            ".word" | ".long" | ".int" | ".4byte" | ".float" => Some(4 * count),
            ".quad" | ".8byte" | ".double" => Some(8 * count),
            ".space" | ".zero" | ".skip" => Some(first),
            ".ascii" | ".asciz" | ".string" => Some(rest.len()),
            _ => None,
        };
        if let Some(size) = size {
            if !rest.starts_with('"') {
                self.escape(rest);
            }
            return Ok(match self.section {
                Section::Code => Item::Data(text, size),
                Section::Data if !rest.starts_with('"') => Item::Elsewhere(text),
                _ => Item::Other(text),
            });
        }
        match word {
            ".text" => self.enter(Section::Code),
            ".data" | ".bss" => self.enter(Section::Data),
            ".section" | ".pushsection" => {
                // GNU as does not know LLVM's flag for execute-only code.
                text = text.replace("\"axy", "\"ax");
                let mut fields = rest.split(',').map(|field| field.trim().trim_matches('"'));
                let (name, flags) = (fields.next().unwrap_or(""), fields.next().unwrap_or(""));
                self.enter(match name {
                    _ if name.starts_with(".text") || flags.contains('x') => Section::Code,
                    _ if name.starts_with(".debug") => Section::Debug,
                    _ => Section::Data,
                });
            }
            ".popsection" | ".previous" => {
                self.section = self.earlier_sections.pop().unwrap_or(Section::Code);
            }
            ".thumb_func" => self.next_label_is_function = true,
            ".global" | ".globl" | ".weak" | ".set" | ".thumb_set" | ".equ" => self.escape(rest),
            ".size" => {
                let name = rest.split(',').next().map(str::trim);
                if name == self.open.as_ref().map(|open| open.name.as_str()) {
                    self.close();
                }
            }
            ".align" | ".p2align" if in_code => return Ok(Item::Align(text, 1 << first.min(16))),
            ".balign" if in_code => return Ok(Item::Align(text, first)),
            ".inst" | ".inst.n" if first >> 8 == 0xde && count == 1 && self.open.is_some() => {
                let trap = Instruction::parse(&format!("udf #{}", first & 0xff));
                return trap.map(Item::Code).ok_or(Problem::UnknownInstruction);
            }
            ".inst" | ".inst.n" | ".inst.w" | ".arm" => return Err(Problem::UnknownInstruction),
            ".code" if first != 16 => return Err(Problem::UnknownInstruction),
            ".macro" | ".include" | ".req" => return Err(Problem::Macro),
            ".rept" | ".irp" | ".irpc" | ".if" | ".ifdef" | ".ifndef" if in_code => {
                return Err(Problem::Macro);
            }
            _ => {}
        }
        Ok(Item::Other(text))
    }
}

fn is_if_then(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let pattern = word.strip_prefix("it");
    pattern.is_some_and(|rest| rest.len() < 4 && rest.chars().all(|each| "te".contains(each)))
}

impl Function {
    /// The position of each label.
    pub fn labels(&self) -> HashMap<&str, usize> {
        let items = self.items.iter().enumerate();
        let labels = items.filter_map(|(index, item)| match item {
            Item::Label(name) => Some((name.as_str(), index)),
            _ => None,
        });
        labels.collect()
    }

    pub fn error(&self, statement: impl ToString, problem: Problem) -> Error {
        Error {
            function: Some(self.name.clone()),
            statement: statement.to_string(),
            problem,
        }
    }
}
