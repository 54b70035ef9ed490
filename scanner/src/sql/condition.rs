//! The condition after `WHERE`.

use std::fmt;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::tokens::Tokens;
use super::with_stack;
use crate::error::{Result, bail, error};

/// Everything that walks a condition recurses.
const MAX_DEPTH: usize = 128;

/// One of the conditions that the outermost `AND` joins.
#[derive(Debug, PartialEq)]
pub(crate) struct Conjunct {
    pub(crate) expr: Expr,
    pub(crate) text: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Expr {
    Column(String),
    Literal(Literal),
    Parenthesized(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Compare(Box<[Expr; 2]>, Comparison),
    /// The value, and its lower and upper bound.
    Between(Box<[Expr; 3]>),
    In(Box<Expr>, Vec<Expr>),
    IsNull(Box<Expr>),
    Like {
        value: Box<Expr>,
        pattern: String,
        escape: Option<char>,
    },
}

/// As written. What it stands for depends on the type that it is compared with.
#[derive(Debug, PartialEq)]
pub(crate) enum Literal {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    Date(String),
    Time(String),
    Timestamp(String),
}

/// As text that gives the same literal again.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (keyword, text) = match self {
            Self::Null => return f.write_str("NULL"),
            Self::Boolean(truth) => return write!(f, "{truth}"),
            Self::Number(digits) => return f.write_str(digits),
            Self::Bytes(bytes) => return write!(f, "x'{}'", hex::encode(bytes)),
            Self::Text(text) => ("", text),
            Self::Date(text) => ("DATE ", text),
            Self::Time(text) => ("TIME ", text),
            Self::Timestamp(text) => ("TIMESTAMP ", text),
        };
        write!(f, "{keyword}'{}'", text.replace('\'', "''"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// The same comparison with its sides swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }
}

/// Reads a condition that stands alone.
pub(crate) fn parse_condition(text: &str) -> Result<Vec<Conjunct>> {
    let tokens = &mut Tokens::new(text)?;
    let conjuncts = conjuncts(tokens)?;
    tokens.expect(&Token::EOF, "the end").map(|()| conjuncts)
}

pub(super) fn conjuncts(tokens: &mut Tokens) -> Result<Vec<Conjunct>> {
    let conjunct = |tokens: &mut Tokens, read: fn(&mut Tokens, usize) -> Result<Expr>| {
        let start = tokens.position;
        read(tokens, 0).map(|expr| Conjunct { expr, text: tokens.text_from(start) })
    };
    let start = tokens.position;
    let conjuncts = joined(tokens, Keyword::AND, |tokens| conjunct(tokens, negation))?;
    if tokens.peek_keyword() != Keyword::OR {
        return Ok(conjuncts);
    }
    tokens.position = start;
    Ok(vec![conjunct(tokens, disjunction)?])
}

fn joined<T>(tokens: &mut Tokens, by: Keyword, read: impl Fn(&mut Tokens) -> Result<T>) -> Result<Vec<T>> {
    let mut parts = Vec::new();
    while parts.is_empty() || tokens.take_keyword(by) {
        parts.push(read(tokens)?);
    }
    Ok(parts)
}

fn deeper(depth: usize) -> Result<usize> {
    if depth == MAX_DEPTH {
        bail!(LimitExceeded, "the condition is nested more than {MAX_DEPTH} deep");
    }
    Ok(depth + 1)
}

fn disjunction(tokens: &mut Tokens, depth: usize) -> Result<Expr> {
    let one = |mut parts: Vec<Expr>, join: fn(Vec<Expr>) -> Expr| {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    };
    let conjunction = |tokens: &mut Tokens| {
        joined(tokens, Keyword::AND, |tokens| negation(tokens, depth)).map(|parts| one(parts, Expr::And))
    };
    joined(tokens, Keyword::OR, conjunction).map(|parts| one(parts, Expr::Or))
}

fn negation(tokens: &mut Tokens, depth: usize) -> Result<Expr> {
    if tokens.take_keyword(Keyword::NOT) {
        return Ok(Expr::Not(with_stack(|| negation(tokens, deeper(depth)?))?.into()));
    }
    // Doris puts no parentheses around a predicate that is an operand, as in `a = 1 IS NULL`.
    let mut expr = operand(tokens, depth)?;
    while starts_predicate(tokens) {
        expr = predicate(tokens, expr, depth)?;
        if starts_predicate(tokens) && expr.height() > MAX_DEPTH {
            deeper(MAX_DEPTH)?;
        }
    }
    Ok(expr)
}

fn starts_predicate(tokens: &Tokens) -> bool {
    use Keyword::{BETWEEN, IN, IS, LIKE, NOT};
    comparison(tokens.peek(0)).is_some() || matches!(tokens.peek_keyword(), BETWEEN | IN | IS | LIKE | NOT)
}

fn comparison(token: &Token) -> Option<Comparison> {
    Some(match token {
        Token::Eq | Token::DoubleEq => Comparison::Equal,
        Token::Neq => Comparison::NotEqual,
        Token::Lt => Comparison::Less,
        Token::LtEq => Comparison::AtMost,
        Token::Gt => Comparison::Greater,
        Token::GtEq => Comparison::AtLeast,
        _ => return None,
    })
}

fn predicate(tokens: &mut Tokens, value: Expr, depth: usize) -> Result<Expr> {
    if let Some(comparison) = comparison(tokens.peek(0)) {
        tokens.position += 1;
        return Ok(Expr::Compare([value, operand(tokens, depth)?].into(), comparison));
    }
    let is_null_test = tokens.take_keyword(Keyword::IS);
    let is_negated = tokens.take_keyword(Keyword::NOT);
    let expr = if is_null_test {
        tokens.expect_keyword(Keyword::NULL)?;
        Expr::IsNull(value.into())
    } else if tokens.take_keyword(Keyword::IN) {
        tokens.expect(&Token::LParen, "`(` after IN")?;
        let mut items = Vec::new();
        while items.is_empty() || tokens.take(&Token::Comma) {
            items.push(with_stack(|| disjunction(tokens, deeper(depth)?))?);
        }
        tokens.expect(&Token::RParen, "`,` or `)`")?;
        Expr::In(value.into(), items)
    } else if tokens.take_keyword(Keyword::BETWEEN) {
        let low = operand(tokens, depth)?;
        tokens.expect_keyword(Keyword::AND)?;
        Expr::Between([value, low, operand(tokens, depth)?].into())
    } else if tokens.take_keyword(Keyword::LIKE) {
        like(tokens, value)?
    } else {
        return Err(tokens.unexpected("IN, BETWEEN or LIKE"));
    };
    Ok(if is_negated { Expr::Not(expr.into()) } else { expr })
}

fn like(tokens: &mut Tokens, value: Expr) -> Result<Expr> {
    let pattern = tokens.string("a pattern in single quotes")?;
    let mut escape = None;
    if tokens.take_keyword(Keyword::ESCAPE) {
        let text = tokens.string("a character in single quotes")?;
        let character =
            text.parse().map_err(|_| error!(InvalidInput, "ESCAPE takes one character, not '{text}'"))?;
        escape = Some(character);
    }
    Ok(Expr::Like { value: value.into(), pattern, escape })
}

fn operand(tokens: &mut Tokens, depth: usize) -> Result<Expr> {
    if !tokens.take(&Token::LParen) {
        return column_or_literal(tokens);
    }
    let inner = with_stack(|| disjunction(tokens, deeper(depth)?))?;
    tokens.expect(&Token::RParen, "`)`")?;
    Ok(Expr::Parenthesized(inner.into()))
}

#[inline(never)]
fn column_or_literal(tokens: &mut Tokens) -> Result<Expr> {
    use Keyword::*;
    use Token::{HexStringLiteral, Minus, Number, Plus, SingleQuotedString as Text};
    const EXPECTED: &str = "a column or a literal";
    let (literal, length) = match (tokens.peek_keyword(), tokens.peek(0), tokens.peek(1)) {
        (NULL, ..) => (Literal::Null, 1),
        (truth @ (TRUE | FALSE), ..) => (Literal::Boolean(truth == TRUE), 1),
        (DATE, _, Text(text)) => (Literal::Date(text.clone()), 2),
        (TIME, _, Text(text)) => (Literal::Time(text.clone()), 2),
        (TIMESTAMP | TIMESTAMPTZ | DATETIME, _, Text(text)) => (Literal::Timestamp(text.clone()), 2),
        (_, Text(text), _) => (Literal::Text(text.clone()), 1),
        (_, Number(digits, false), _) => (Literal::Number(digits.clone()), 1),
        (_, Plus, Number(digits, false)) => (Literal::Number(digits.clone()), 2),
        (_, Minus, Number(digits, false)) => (Literal::Number(format!("-{digits}")), 2),
        (_, HexStringLiteral(digits), _) => {
            (Literal::Bytes(hex::decode(digits).map_err(|_| tokens.unexpected("pairs of hex digits"))?), 1)
        }
        (SELECT | CASE | LIMIT | AND | OR | NOT, ..) => return Err(tokens.unexpected(EXPECTED)),
        _ => return tokens.name(EXPECTED).map(Expr::Column),
    };
    tokens.position += length;
    Ok(Expr::Literal(literal))
}

impl Expr {
    fn height(&self) -> usize {
        let (first, others): (Option<&Self>, &[Self]) = match self {
            Self::Column(_) | Self::Literal(_) => (None, &[]),
            Self::Parenthesized(value)
            | Self::Not(value)
            | Self::IsNull(value)
            | Self::Like { value, .. } => (Some(value), &[]),
            Self::And(parts) | Self::Or(parts) => (None, parts),
            Self::Compare(sides, _) => (None, &sides[..]),
            Self::Between(parts) => (None, &parts[..]),
            Self::In(value, items) => (Some(value), items),
        };
        1 + first.into_iter().chain(others).map(Self::height).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn nesting_of_every_kind_is_refused_past_the_limit() {
        let chained = "a".to_owned() + &" IS NULL".repeat(10_000);
        for text in ["(".repeat(10_000), "NOT ".repeat(10_000), "a IN (".repeat(10_000), chained] {
            assert_eq!(parse_condition(&text).unwrap_err().kind(), ErrorKind::LimitExceeded);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn names_and_strings_stay_text(name in "[a\"`' \\\\é-]{1,6}", text in "[a\"`' \\\\\n;/*-]{0,8}") {
            let (quoted_name, quoted_text) = (name.replace('`', "``"), text.replace('\'', "''"));
            let sql = format!("`{quoted_name}` = '{quoted_text}' and b in (- 1.5e-3, x'0aFF', date '')");
            let conjuncts = parse_condition(&sql).unwrap();
            let sides = [Expr::Column(name), Expr::Literal(Literal::Text(text))];
            prop_assert_eq!(&conjuncts[0].expr, &Expr::Compare(sides.into(), Comparison::Equal));
            for conjunct in conjuncts {
                prop_assert_eq!(&parse_condition(&conjunct.text).unwrap()[0], &conjunct);
            }
        }
    }
}
