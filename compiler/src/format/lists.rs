//! Lays out lists with commas between brackets: on one line, with an item on each line, or in rows.

use super::layout::Layout;
use super::printer::Printer;

/// A type or a pattern up to this width stays on one line, so that the code around it breaks in its place.
const COMPACT_WIDTH: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// The items are joined if they fit on one line.
    Joined,
    /// As `Joined`, but a single item keeps its comma.
    Tuple,
    /// A list that the author has broken after its bracket stays broken.
    Record,
    /// As `Record`, and the author's rows stay too. `fills` says whether a list without rows is packed into lines.
    Table { fills: bool },
    /// The fields or variants of a declaration, which stay on one line only if they were written so.
    Members,
    /// The names of an import.
    Names,
}

pub(super) struct List<'a> {
    /// The list as a group, which breaks inside its brackets.
    pub(super) grouped: Layout<'a>,
    /// The list with no line break of its own, if its comments and its author allow that. Its items may still break.
    pub(super) joined: Option<Layout<'a>>,
    pub(super) last: Layout<'a>,
    /// The first item that takes several lines, and the width of those after it. There is no other in a joined list.
    pub(super) tall: Option<(usize, usize)>,
}

impl<'a> List<'a> {
    pub(super) fn compact(self) -> Layout<'a> {
        self.joined.filter(|joined| joined.width <= COMPACT_WIDTH && !joined.is_broken).unwrap_or(self.grouped)
    }
}

impl<'a> Printer<'a> {
    /// Takes a whole list, with its brackets.
    pub(super) fn list<T>(
        &mut self,
        style: Style,
        items: &[T],
        mut lay_out: impl FnMut(&mut Self, &T) -> Layout<'a>,
    ) -> List<'a> {
        let padding = if matches!(style, Style::Members | Style::Names) { self.put.line } else { self.put.soft_line };
        let opener = self.at;
        let open = self.token();
        let spans_lines = self.tokens.spans_lines(opener, self.tokens.closer(opener));
        let stays_broken = !items.is_empty()
            && match style {
                Style::Joined | Style::Tuple | Style::Names => false,
                Style::Record | Style::Table { .. } => self.is_at_line_break(),
                Style::Members => spans_lines,
            };
        let mut can_join = !stays_broken && matches!(style, Style::Joined | Style::Tuple | Style::Record);
        let (mut inside, mut joined, mut last) = (self.put.nothing, open, self.put.nothing);
        let (mut tall, mut follows_tall_item) = (None, false);
        for (index, item) in items.iter().enumerate() {
            can_join &= !self.gap().has_comment();
            let shares_row = index > 0 && !follows_tall_item && self.shares_row(style, spans_lines);
            let separator = match index {
                0 => self.opening(padding),
                _ if stays_broken => self.paragraph_separator(self.put.line),
                _ => self.separator(self.put.line),
            };
            let start = self.at;
            last = lay_out(self, item);
            follows_tall_item = self.tokens.spans_lines(start, self.at - 1);
            can_join &= !(self.gap().has_comment() || (last.is_broken && tall.is_some()));
            tall = tall.map(|(index, width)| (index, width + last.width)).or(last.is_broken.then_some((index, 0)));

            let needs_comma = style == Style::Tuple && items.len() == 1;
            let comma = self.comma(if needs_comma { self.put.comma } else { self.put.comma_if_broken });
            inside += if shares_row { (separator + last).group() } else { separator + last } + comma;
            if can_join {
                joined += match comma.width {
                    _ if index + 1 < items.len() => last.unbroken() + comma + self.put.space,
                    0 => last,
                    _ => last + comma,
                };
            }
        }
        can_join &= !self.gap().has_comment();
        let joined = can_join.then(|| joined + self.put.text(self.tokens.text(self.at)));
        let grouped = (open + self.close((!items.is_empty()).then_some(inside), padding)).broken_if(stays_broken);
        List { grouped: grouped.group(), joined, last, tall }
    }

    /// Whether the next item goes on the line of the last one, if it fits there.
    fn shares_row(&self, style: Style, has_rows: bool) -> bool {
        match style {
            Style::Table { .. } if has_rows => !self.is_at_line_break(),
            Style::Table { fills } => fills,
            Style::Names => true,
            Style::Joined | Style::Tuple | Style::Record | Style::Members => false,
        }
    }
}
