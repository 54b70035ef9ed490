//! A statement's tokens, and errors that name the one that does not fit.

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use crate::error::{Error, Result, bail, error};

const GRAMMAR: &str = "SELECT * | columns | count(*) FROM db.table [WHERE condition] [LIMIT n]";
const MAX_SQL_BYTES: usize = 1 << 20;

pub(super) struct Tokens {
    tokens: Vec<Token>,
    pub(super) position: usize,
    /// Whether a name without quotes has been read.
    pub(super) has_bare_name: bool,
}

impl Tokens {
    pub(super) fn new(sql: &str) -> Result<Self> {
        if sql.len() > MAX_SQL_BYTES {
            bail!(LimitExceeded, "the statement has {} bytes; the limit is 1 MiB", sql.len());
        }
        if sql.contains('\0') {
            bail!(InvalidInput, "the statement holds a NUL character");
        }
        let tokens = Tokenizer::new(&GenericDialect, sql.trim_start_matches('\u{feff}')).tokenize();
        let mut tokens = tokens.map_err(|cause| error!(InvalidInput, "{cause}"))?;
        for token in &tokens {
            if let Token::Whitespace(Whitespace::MultiLineComment(comment)) = token
                && comment.starts_with('+')
            {
                let name = comment.split_inclusive('(').next().unwrap_or_default();
                bail!(Unsupported, "the hint `/*{name:.60}...*/` is not supported; give options as options");
            }
        }
        tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
        Ok(Self { tokens, position: 0, has_bare_name: false })
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.position + ahead).unwrap_or(&Token::EOF)
    }

    /// `NoKeyword` for anything but a keyword without quotes.
    pub(super) fn peek_keyword(&self) -> Keyword {
        if let Token::Word(word) = self.peek(0) { word.keyword } else { Keyword::NoKeyword }
    }

    pub(super) fn take(&mut self, token: &Token) -> bool {
        let is_next = self.peek(0) == token;
        self.position += usize::from(is_next);
        is_next
    }

    pub(super) fn take_keyword(&mut self, keyword: Keyword) -> bool {
        let is_next = self.peek_keyword() == keyword;
        self.position += usize::from(is_next);
        is_next
    }

    pub(super) fn expect(&mut self, token: &Token, expected: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    pub(super) fn expect_keyword(&mut self, keyword: Keyword) -> Result<()> {
        if self.take_keyword(keyword) { Ok(()) } else { Err(self.unexpected(&format!("{keyword:?}"))) }
    }

    pub(super) fn name(&mut self, expected: &str) -> Result<String> {
        let Token::Word(word) = self.peek(0) else { return Err(self.unexpected(expected)) };
        if self.peek(1) == &Token::LParen {
            bail!(Unsupported, "the function `{}` is not supported; the form is {GRAMMAR}", word.value);
        }
        let name = word.value.clone();
        self.has_bare_name |= word.quote_style.is_none();
        self.position += 1;
        Ok(name)
    }

    pub(super) fn string(&mut self, expected: &str) -> Result<String> {
        let Token::SingleQuotedString(text) = self.peek(0).clone() else {
            return Err(self.unexpected(expected));
        };
        self.position += 1;
        Ok(text)
    }

    /// The tokens from `start` up to here, as text that gives the same tokens again.
    pub(super) fn text_from(&self, start: usize) -> String {
        let text = |token: &Token| match token {
            Token::Word(word) if word.quote_style.is_some() => {
                format!("\"{}\"", word.value.replace('"', "\"\""))
            }
            Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
            other => other.to_string(),
        };
        let (mut joined, mut previous) = (String::new(), &Token::LParen);
        for token in &self.tokens[start..self.position] {
            let is_tight = matches!(previous, Token::LParen | Token::Minus)
                || matches!(token, Token::RParen | Token::Comma);
            joined.extend([if is_tight { "" } else { " " }, &text(token)]);
            previous = token;
        }
        joined
    }

    pub(super) fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek(0) {
            Token::EOF => "the end".to_owned(),
            token => format!("`{token}`"),
        };
        error!(InvalidInput, "expected {expected}, but found {found}; the form is {GRAMMAR}")
    }
}
