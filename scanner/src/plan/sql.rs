//! `SELECT * | columns | count(*) FROM db.table [LIMIT n]`.

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::error::{Error, Result, bail, error};
use crate::range::TableName;

const GRAMMAR: &str = "SELECT * | columns | count(*) FROM db.table [LIMIT n]";
const MAX_SQL_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub(super) struct Select {
    pub(super) projection: Projection,
    pub(super) table: TableName,
    pub(super) view: View,
    pub(super) limit: Option<u64>,
}

/// Which rows of a table are meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum View {
    Table,
    /// `table$lake`: those in the lake.
    Lake,
    /// `table$log`: those not yet in the lake.
    Log,
}

#[derive(Debug, PartialEq)]
pub(super) enum Projection {
    All,
    Count,
    Columns(Vec<String>),
}

/// Reads tokens, not a syntax tree, so that nothing outside the grammar can be overlooked.
struct Tokens<'a>(Parser<'a>);

impl Select {
    pub(super) fn parse(sql: &str) -> Result<Self> {
        if sql.len() > MAX_SQL_BYTES {
            bail!(LimitExceeded, "the statement has {} bytes; the limit is 1 MiB", sql.len());
        }
        let parser = Parser::new(&GenericDialect).try_with_sql(sql);
        let mut tokens = Tokens(parser.map_err(|cause| error!(InvalidInput, "{cause}"))?);
        tokens.keyword(Keyword::SELECT, "SELECT")?;
        let projection = tokens.projection()?;
        tokens.keyword(Keyword::FROM, "FROM")?;
        let database = tokens.name("a database name")?;
        tokens.token(&Token::Period, "`.` and a table name after the database name")?;
        let name = tokens.name("a table name")?;
        let (table, view) = match name.split_once('$') {
            None => (&*name, View::Table),
            Some((table, suffix)) if suffix.eq_ignore_ascii_case("lake") => (table, View::Lake),
            Some((table, suffix)) if suffix.eq_ignore_ascii_case("log") => (table, View::Log),
            Some((_, suffix)) => bail!(Unsupported, "`${suffix}` is not supported; `$lake` and `$log` are"),
        };
        let table = TableName { database, table: table.to_owned() };
        if tokens.0.parse_keyword(Keyword::WHERE) {
            bail!(Unsupported, "WHERE is not supported; the form is {GRAMMAR}");
        }
        let limit = tokens.0.parse_keyword(Keyword::LIMIT).then(|| tokens.number()).transpose()?;
        while tokens.0.consume_token(&Token::SemiColon) {}
        tokens.token(&Token::EOF, "the end")?;
        Ok(Self { projection, table, view, limit })
    }
}

impl Tokens<'_> {
    fn projection(&mut self) -> Result<Projection> {
        if self.0.consume_token(&Token::Mul) {
            return Ok(Projection::All);
        }
        if let Token::Word(word) = self.0.peek_token().token
            && (word.keyword == Keyword::FROM || word.keyword == Keyword::DISTINCT)
        {
            return Err(self.unexpected("a column name"));
        }
        let mut names = Vec::new();
        loop {
            let name = self.name("a column name")?;
            if self.0.consume_token(&Token::LParen) {
                if !name.eq_ignore_ascii_case("count") || !names.is_empty() {
                    bail!(Unsupported, "the function `{name}` is not supported here; the form is {GRAMMAR}");
                }
                self.token(&Token::Mul, "`*` in count(*)")?;
                self.token(&Token::RParen, "`)`")?;
                return Ok(Projection::Count);
            }
            names.push(name);
            if !self.0.consume_token(&Token::Comma) {
                return Ok(Projection::Columns(names));
            }
        }
    }

    fn name(&mut self, expected: &str) -> Result<String> {
        let Token::Word(word) = self.0.peek_token().token else { return Err(self.unexpected(expected)) };
        self.0.advance_token();
        Ok(word.value)
    }

    fn number(&mut self) -> Result<u64> {
        let error = self.unexpected("a number of rows");
        self.0.parse_literal_uint().map_err(|_| error)
    }

    fn keyword(&mut self, keyword: Keyword, expected: &str) -> Result<()> {
        if self.0.parse_keyword(keyword) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn token(&mut self, token: &Token, expected: &str) -> Result<()> {
        if self.0.consume_token(token) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&self, expected: &str) -> Error {
        let found = match self.0.peek_token().token {
            Token::EOF => "the end".to_owned(),
            token => format!("`{token}`"),
        };
        error!(InvalidInput, "expected {expected}, but found {found}; the form is {GRAMMAR}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sql_is_read_as_people_type_it() {
        let select = Select::parse(
            "  select\r\n Id, \"a,\"\"b\", `from`, count -- four\n FROM `my db`.Orders limit 5 ;",
        )
        .unwrap();
        assert_eq!(
            select.projection,
            Projection::Columns(["Id", "a,\"b", "from", "count"].map(String::from).into())
        );
        assert_eq!(select.table.to_string(), "my db.Orders");
        assert_eq!(select.limit, Some(5));
        assert_eq!(Select::parse("SELECT COUNT( * ) FROM d.t").unwrap().projection, Projection::Count);
    }

    #[test]
    fn what_is_outside_the_grammar_is_named() {
        for (sql, named) in [
            ("SELECT * FROM d.t WHERE a = 1", "WHERE is not"),
            ("SELECT * FROM d.t ORDER BY a", "`ORDER`"),
            ("SELECT * FROM d.t JOIN d.u", "`JOIN`"),
            ("SELECT * FROM d.t LIMIT 1 OFFSET 1", "`OFFSET`"),
            ("SELECT * FROM d.t LIMIT -1", "a number of rows"),
            ("SELECT * FROM d.t; DROP TABLE d.t", "`DROP`"),
            ("SELECT * FROM d.t$changelog", "`$changelog`"),
            ("SELECT * FROM t", "a table name"),
            ("SELECT sum(a) FROM d.t", "`sum`"),
            ("SELECT count(a) FROM d.t", "`a`"),
            ("SELECT a, count(*) FROM d.t", "`count`"),
            ("SELECT DISTINCT a FROM d.t", "`DISTINCT`"),
            ("DELETE FROM d.t", "`DELETE`"),
            ("", "found the end"),
        ] {
            let error = Select::parse(sql).unwrap_err().to_string();
            assert!(error.contains(named), "{sql}: {error}");
        }
    }
}
