//! `SELECT * | columns | count(*) FROM db.table [WHERE condition] [LIMIT n]`.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::CATALOG;
use super::condition::{Conjunct, Expr, conjuncts};
use super::tokens::Tokens;
use crate::error::{Result, bail};
use crate::range::TableName;

#[derive(Debug, PartialEq)]
pub(crate) struct Select {
    pub(crate) projection: Projection,
    pub(crate) table: TableName,
    pub(crate) view: View,
    pub(crate) condition: Vec<Conjunct>,
    pub(crate) limit: Option<u64>,
    /// Every name is quoted, and every conjunct is in parentheses.
    pub(crate) is_spelled_as_by_doris: bool,
}

/// Which rows of a table are meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Table,
    /// `table$lake`: those in the lake.
    Lake,
    /// `table$log`: those not yet in the lake.
    Log,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Projection {
    All,
    Count,
    /// `SELECT 1`, which Doris sends when it needs no column.
    One,
    Columns(Vec<String>),
}

impl Select {
    /// `SELECT * FROM table`.
    pub(crate) fn all(table: TableName, view: View) -> Self {
        Self {
            projection: Projection::All,
            table,
            view,
            condition: Vec::new(),
            limit: None,
            is_spelled_as_by_doris: false,
        }
    }

    pub(crate) fn parse(sql: &str) -> Result<Self> {
        let tokens = &mut Tokens::new(sql)?;
        tokens.expect_keyword(Keyword::SELECT)?;
        let projection = projection(tokens)?;
        tokens.expect_keyword(Keyword::FROM)?;
        let mut database = tokens.name("a database name")?;
        tokens.expect(&Token::Period, "`.` and a table name after the database name")?;
        let mut name = tokens.name("a table name")?;
        if tokens.take(&Token::Period) {
            if !database.eq_ignore_ascii_case(CATALOG) {
                bail!(NotFound, "there is no catalog `{database}`; the only one is `{CATALOG}`");
            }
            database = std::mem::replace(&mut name, tokens.name("a table name")?);
        }
        let (table, view) = View::of(&name)?;
        let table = TableName { database, table: table.to_owned() };
        let condition = if tokens.take_keyword(Keyword::WHERE) { conjuncts(tokens)? } else { Vec::new() };
        let limit = if tokens.take_keyword(Keyword::LIMIT) { Some(row_count(tokens)?) } else { None };
        while tokens.take(&Token::SemiColon) {}
        tokens.expect(&Token::EOF, "the end")?;
        let is_enclosed = |conjunct: &Conjunct| matches!(conjunct.expr, Expr::Parenthesized(_));
        let is_spelled_as_by_doris = !tokens.has_bare_name && condition.iter().all(is_enclosed);
        Ok(Self { projection, table, view, condition, limit, is_spelled_as_by_doris })
    }
}

impl View {
    /// The table's own name, and what its suffix means.
    pub(crate) fn of(name: &str) -> Result<(&str, Self)> {
        Ok(match name.split_once('$') {
            None => (name, Self::Table),
            Some((table, suffix)) if suffix.eq_ignore_ascii_case("lake") => (table, Self::Lake),
            Some((table, suffix)) if suffix.eq_ignore_ascii_case("log") => (table, Self::Log),
            Some((_, suffix)) => bail!(Unsupported, "`${suffix}` is not supported; `$lake` and `$log` are"),
        })
    }
}

fn projection(tokens: &mut Tokens) -> Result<Projection> {
    let one = Token::Number("1".into(), false);
    if tokens.take(&Token::Mul) {
        return Ok(Projection::All);
    }
    if tokens.take(&one) {
        return Ok(Projection::One);
    }
    match tokens.peek_keyword() {
        Keyword::FROM | Keyword::DISTINCT => return Err(tokens.unexpected("a column name")),
        Keyword::COUNT if tokens.peek(1) == &Token::LParen => {
            tokens.position += 2;
            if !tokens.take(&one) {
                tokens.expect(&Token::Mul, "`*` in count(*)")?;
            }
            return tokens.expect(&Token::RParen, "`)`").map(|()| Projection::Count);
        }
        _ => {}
    }
    let mut names = vec![tokens.name("a column name")?];
    while tokens.take(&Token::Comma) {
        names.push(tokens.name("a column name")?);
    }
    Ok(Projection::Columns(names))
}

fn row_count(tokens: &mut Tokens) -> Result<u64> {
    let count = if let Token::Number(digits, false) = tokens.peek(0) { digits.parse().ok() } else { None };
    let count = count.ok_or_else(|| tokens.unexpected("a number of rows"))?;
    tokens.position += 1;
    Ok(count)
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
            ("SELECT * FROM d.t WHERE abs(a) = 1", "function `abs`"),
            ("SELECT * FROM d.t WHERE a + 1 = 2", "`+`"),
            ("SELECT * FROM d.t WHERE a IN (SELECT b FROM d.u)", "`SELECT`"),
            ("SELECT * FROM d.t WHERE CASE WHEN a THEN b END", "`CASE`"),
            ("SELECT * FROM d.t WHERE a ILIKE 'x'", "`ILIKE`"),
            ("SELECT * FROM d.t WHERE a <=> 1", "`<=>`"),
            ("SELECT * FROM d.t WHERE a = ?", "`?`"),
            ("SELECT * FROM d.t WHERE LIMIT 1", "`LIMIT`"),
            ("SELECT * FROM d.t o JOIN d.u", "`o`"),
            ("SELECT * FROM hive.d.t", "catalog `hive`"),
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
            ("SELECT * FROM d.t /*+ OPTIONS('scan.snapshot-id' = '1') */", "hint `/*+ OPTIONS("),
            ("DELETE FROM d.t", "`DELETE`"),
            ("", "found the end"),
        ] {
            let error = Select::parse(sql).unwrap_err().to_string();
            assert!(error.contains(named), "{sql}: {error}");
        }
    }
}
