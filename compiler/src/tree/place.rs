//! Places: a variable under any chain of fields and indexes.

use super::{Expr, ExprKind, LocalId};

/// What is known of a place before its indexes are evaluated.
pub(crate) struct PlacePath {
    pub(crate) root: LocalId,
    /// The number of each field on the way from the root, and `None` for each index.
    steps: Vec<Option<u32>>,
}

impl PlacePath {
    /// Two places are apart only if their paths part at a field, since two indexes may be equal.
    pub(crate) fn overlaps(&self, other: &PlacePath) -> bool {
        self.root == other.root && self.steps.iter().zip(&other.steps).all(|(a, b)| a == b)
    }
}

impl Expr {
    /// Returns the expression and each one that it is a field or an item of, outermost first.
    fn chain(&self) -> impl Iterator<Item = &Expr> {
        std::iter::successors(Some(self), |part| match &part.kind {
            ExprKind::Field(whole, _) | ExprKind::Index(whole, _) => Some(whole),
            _ => None,
        })
    }

    /// Returns the expression under all its fields and indexes.
    pub(crate) fn root(&self) -> &Expr {
        self.chain().last().unwrap_or(self)
    }

    pub(crate) fn place_path(&self) -> Option<PlacePath> {
        let ExprKind::Local(root) = self.root().kind else { return None };
        let step = |part: &Expr| match part.kind {
            ExprKind::Field(_, index) => Some(Some(index)),
            ExprKind::Index(..) => Some(None),
            _ => None,
        };
        let mut steps: Vec<Option<u32>> = self.chain().filter_map(step).collect();
        steps.reverse();
        Some(PlacePath { root, steps })
    }

    /// Returns the variable, if the expression is one under nothing but fields. Reading such a place cannot fail.
    pub(crate) fn root_of_fields(&self) -> Option<LocalId> {
        self.place_path().filter(|path| !path.steps.contains(&None)).map(|path| path.root)
    }

    /// Returns the indexes on the way from the root, in the order of evaluation.
    pub(crate) fn indexes(&self) -> Vec<&Expr> {
        let mut indexes = Vec::new();
        for part in self.chain() {
            if let ExprKind::Index(_, index) = &part.kind {
                indexes.push(&**index);
            }
        }
        indexes.reverse();
        indexes
    }

    /// Returns the places that an assignment to this expression writes, from left to right.
    pub(crate) fn assigned_places(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Construct { fields, .. } => fields.iter().flat_map(|(_, part)| part.assigned_places()).collect(),
            _ => vec![self],
        }
    }
}
