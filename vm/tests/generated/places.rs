//! Finds the variables in scope, and their fields and items.

use crate::types::{Head, INT, Type, tuple};
use crate::writer::Writer;

const MAX_STEPS: usize = 3;

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) variable: String,
    pub(crate) ty: Type,
    pub(crate) can_change: bool,
    steps: Vec<Step>,
}

#[derive(Clone, PartialEq)]
enum Step {
    Field(String),
    Index,
    Key(Type),
}

/// The indexes of a place, which the plain form evaluates ahead of its use.
pub(crate) struct Indexes {
    /// The whole place in the woven form, and a tuple of its indexes in the plain form.
    pub(crate) values: String,
    /// The pattern that binds that tuple.
    pub(crate) names: String,
}

impl Place {
    pub(crate) fn starts_with_field(&self) -> bool {
        matches!(self.steps.first(), Some(Step::Field(_)))
    }

    /// How many fields two places of one variable share, if they then part at a field.
    fn parting(&self, other: &Place) -> Option<usize> {
        let are_fields = |pair: &(&Step, &Step)| matches!(pair, (Step::Field(_), Step::Field(_)));
        self.steps.iter().zip(&other.steps).take_while(are_fields).position(|(own, other)| own != other)
    }

    /// Whether both places can be `inout` arguments of one call.
    pub(crate) fn is_disjoint_from(&self, other: &Place) -> bool {
        self.variable != other.variable || self.parting(other).is_some()
    }

    /// Whether this place is a field beside the other, or beside a whole that contains the other.
    pub(crate) fn is_sibling_of(&self, other: &Place) -> bool {
        self.variable == other.variable && self.parting(other).is_some_and(|shared| shared + 1 == self.steps.len())
    }
}

impl Writer {
    pub(crate) fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for variable in &self.scope.variables {
            let (ty, can_change) = (variable.ty.clone(), variable.can_change);
            self.add_with_parts(
                Place { variable: variable.name.clone(), ty, can_change, steps: Vec::new() },
                &mut places,
            );
        }
        places
    }

    fn add_with_parts(&self, place: Place, places: &mut Vec<Place>) {
        let fields = |prefix: &str, types: &[Type]| {
            types.iter().zip(0..).map(|(ty, index)| (Step::Field(format!(".{prefix}{index}")), ty.clone())).collect()
        };
        let arguments = &place.ty.arguments;
        let parts = match place.ty.head {
            _ if place.steps.len() == MAX_STEPS => Vec::new(),
            Head::List => vec![(Step::Index, arguments[0].clone())],
            Head::Map => vec![(Step::Key(arguments[0].clone()), arguments[1].clone())],
            Head::Tuple => fields("", arguments),
            _ if self.is_struct(&place.ty) => fields("f", &self.variants(&place.ty)[0]),
            _ => Vec::new(),
        };
        for (step, ty) in parts {
            let steps = place.steps.iter().cloned().chain([step]).collect();
            self.add_with_parts(Place { variable: place.variable.clone(), ty, steps, ..place }, places);
        }
        places.push(place);
    }

    /// Takes the shorter of two draws, or the parts of one large variable would crowd out all else.
    pub(crate) fn find_place(&mut self, fits: impl Fn(&Place) -> bool) -> Option<Place> {
        let mut places = self.places();
        places.retain(fits);
        let (first, second) = (self.pick(&places)?, self.pick(&places)?);
        Some(if first.steps.len() <= second.steps.len() { first } else { second })
    }

    pub(crate) fn place(&mut self, place: &Place) -> String {
        let step = |step: &Step| match step {
            Step::Field(field) => field.clone(),
            _ => format!("[{}]", self.subscript(step)),
        };
        place.variable.clone() + &place.steps.iter().map(step).collect::<String>()
    }

    /// Returns the indexes of a place, and the path by which the plain form reaches the place after binding them.
    pub(crate) fn evaluate_indexes(&mut self, place: &Place) -> (Indexes, String) {
        let (mut values, mut path, mut names) = (format!("«{}¦(»", place.variable), place.variable.clone(), Vec::new());
        for step in &place.steps {
            if let Step::Field(field) = step {
                values += &format!("«{field}¦»");
                path += field;
            } else {
                let name = self.name("at");
                values += &format!("«[¦»{}«]¦, »", self.subscript(step));
                path += &format!("[{name}]");
                names.push(name);
            }
        }
        (Indexes { values: values + "«¦)»", names: tuple(names) }, path)
    }

    fn subscript(&mut self, step: &Step) -> String {
        match step {
            Step::Key(ty) if self.chance(8) && self.spend() => self.expression(ty),
            Step::Key(ty) => self.after_effects(&self.simplest(ty)),
            _ => self.index(),
        }
    }

    /// What follows the variable, with indexes that give the same place each time.
    pub(crate) fn fixed_steps(&self, place: &Place) -> String {
        let step = |step: &Step| match step {
            Step::Field(field) => field.clone(),
            Step::Index => "[0]".into(),
            Step::Key(ty) => format!("[{}]", self.simplest(ty)),
        };
        place.steps.iter().map(step).collect()
    }

    pub(crate) fn index(&mut self) -> String {
        match self.rng.u32(..20) {
            0 => "1".into(),
            1 if self.spend() => format!("({} & 1)", self.expression(&INT)),
            2 if self.chance(30) && self.spend() => format!("({} % 4)", self.expression(&INT)),
            _ => self.after_effects("0"),
        }
    }

    /// A fixed value, now and then with a statement before it, which may pause or change what is being indexed.
    fn after_effects(&mut self, value: &str) -> String {
        if !self.has_room() || self.chance(50) {
            return value.into();
        }
        format!("(match () {{ _ => {{\n{}{value} }} }})", self.scoped(Writer::statement))
    }
}
