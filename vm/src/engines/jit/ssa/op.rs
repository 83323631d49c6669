//! The operations of the SSA form, and what each reads and changes.

use kl_compiler::bytecode::{Binary, SiteId, TypeId, Unary};
use kl_runtime::arena::ArenaRef;

use crate::abi::Trap;

/// The address of something that the program or the VM owns, such as a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address(pub(crate) usize);

/// A set of words in memory that is disjoint from every other location: one field of one type of record, say, or the
/// counts of one type of list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location(pub(crate) u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Locations(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) location: Location,
    pub(crate) offset: i32,
    pub(crate) width: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Width {
    Byte,
    Word,
}

/// What an object's header gives. It does not change for as long as the object is the same SSA value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Header {
    /// The length of a list or a text.
    Length,
    /// The length to which a list can grow in place.
    Room,
    /// The address of a list's items.
    Items,
    /// The length to which a text can grow in place.
    Capacity,
    /// The address of a text's bytes.
    Bytes,
    /// The address of a record's fields.
    Fields,
}

/// What is known of the second operand of a sum or a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sign {
    Unknown,
    NotNegative,
}

/// The keys of one type of map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Keys {
    pub(crate) ty: TypeId,
    /// Where the map keeps its entries, which moves when a key is added.
    pub(crate) table: Location,
    /// Whether a key is equal to itself and cannot change without becoming a new value, so that a search for the same words finds the same.
    pub(crate) are_plain: bool,
}

/// Words outside the heap, through which values enter and leave compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Area {
    /// The state that the entry continues, or the registers of the interpreted frame that a loop belongs to.
    Frame,
    Transfer,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Parameter,
    /// Stands for its argument, until the graph is settled.
    Replaced,
    Removed,
    Int(i64),
    Float(u64),
    /// An object that the program owns.
    Object(Address),

    /// One of the operators on floats.
    Unary(Unary),
    /// An operator that can fail stands only where it is known not to. A shift may stand anywhere, and masks its count.
    Binary(Binary),
    /// A right shift that brings in zeros, or a division or a remainder that stands where neither operand is negative.
    Unsigned(Binary),
    /// Whether a sum, a difference or a product does not fit.
    Overflows(Binary, Sign),
    /// Whether the first operand is less than the second, as numbers without a sign.
    Below,
    /// Whether the operands have no bit in common, or whether they have one.
    TestBits {
        are_clear: bool,
    },
    SwapBytes,
    /// The integer that a float truncates to. The float is known to fit.
    ToInt,
    /// The second operand if the first is not zero, and otherwise the third.
    Select,

    /// Whether a counted word is an object of this class.
    IsA(Address),
    /// Reads the header of an object of this class.
    Header(Header, Address),
    /// The address of an item of this size in bytes. Takes the address of the first, an index that is in range, and the
    /// list or the text, which is of this class.
    Item(u32, Address),
    Load(Access),
    /// Takes the address, and then the value.
    Store(Access),
    /// The tag of a record, or of a variant that needs none.
    RecordTag,
    NewRecord(Address),
    BlankRecord(Address),

    /// Whether an object of this class has one reference. The counts of texts have no location, so that test is never reused.
    IsUnique(Option<Location>, Address),
    /// Takes an object of this class and its container, and returns an equal object that has one reference.
    Unique(Location, Address),
    /// Takes an address, an [`Op::Unique`], and the object that this was given, which stood at that address. Stores the
    /// second in place of the third.
    WriteBack(Access),
    /// Returns a list that is unique and has room for another item, or zero with an error in flight.
    Grow(Location),
    /// Sets the length of a unique list or text, and returns that as a new value.
    SetLength(Option<Location>, Address),
    /// Adds a reference to a word, whose count is in one of these locations.
    Retain(Locations),
    Release,
    /// Retains or releases a handle, whose count is always shared.
    CountHandle {
        is_retain: bool,
    },
    /// Marks a word as shared if the container that it has been stored in is marked.
    Share,

    /// Whether two long texts are equal.
    TextsAreEqual,
    /// A number that is below, at or above zero as the first of two long texts is before, equal to or after the second.
    CompareTexts,
    MapLength(Location),
    /// Takes a hint, a map and a key. Returns the address of the key's value, or zero. A hint that is not zero is that
    /// address.
    Find(Keys),
    /// As `Find` for a unique map, but adds a key that is missing, and retains it. Zero means that the map is full.
    FindOrAdd(Keys, Locations),
    /// Takes a map and a key, and puts the error in flight that `Find` or `FindOrAdd` has met.
    KeyError {
        key: TypeId,
        adds: bool,
    },

    /// Makes the graph's call of this number, and returns its outcome. It may retain objects in these locations.
    Call(u32, Locations),
    /// A word that a call gives back: those of its result, and then those of its `inout` arguments.
    Result(u32),
    Read(Area, u32),
    /// Writes its arguments from this word on.
    Write(Area, u32),
    /// Whether the state that is being resumed was captured at this `pc`.
    WasCapturedAt(u32),
    /// The `pc` of the state that is being resumed.
    ResumedPc,
    /// Saves its arguments in a state for this `pc`.
    Capture(u32),
    /// Counts a tick, and returns something other than zero if the task must be preempted.
    Tick {
        polls: bool,
    },
    NotePreemption,
    IsTooDeep,
    IsOver,
    /// Records where and how an instruction has failed. An index error takes the index and the length.
    Raise(SiteId, Trap),
    /// Adds the site that has failed to the trace.
    Unwind,
    /// Tells the interpreter at which block of bytecode to go on.
    LeaveLoop(u32),
}

impl<T> From<ArenaRef<T>> for Address {
    fn from(item: ArenaRef<T>) -> Address {
        Address(item.as_ptr().addr())
    }
}

impl Location {
    pub(crate) const COUNT: usize = u64::BITS as usize;
    /// The locations from this one on are those of counts.
    pub(crate) const FIRST_OF_COUNTS: u8 = 48;
}

impl Locations {
    pub(crate) const NONE: Locations = Locations(0);
    pub(crate) const ALL: Locations = Locations(u64::MAX);
    pub(crate) const ALL_COUNTS: Locations = Locations(u64::MAX << Location::FIRST_OF_COUNTS);

    pub(crate) fn contains(self, location: Location) -> bool {
        self.0 >> location.0 & 1 != 0
    }

    pub(crate) fn with(self, more: impl Into<Locations>) -> Locations {
        Locations(self.0 | more.into().0)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Location> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| Location(rest.trailing_zeros() as u8))
    }
}

impl From<Location> for Locations {
    fn from(location: Location) -> Locations {
        Locations(1 << location.0)
    }
}

impl Op {
    pub(crate) fn is_constant(self) -> bool {
        matches!(self, Op::Int(_) | Op::Float(_) | Op::Object(_))
    }

    /// Returns whether the operation only computes with its operands, and is harmless whatever they are.
    pub(crate) fn is_arithmetic(self) -> bool {
        match self {
            Op::Binary(operator) | Op::Unsigned(operator) => !matches!(operator, Binary::Divide | Binary::Remainder),
            _ => matches!(
                self,
                Op::Unary(_)
                    | Op::Overflows(..)
                    | Op::Below
                    | Op::TestBits { .. }
                    | Op::SwapBytes
                    | Op::ToInt
                    | Op::Select
            ),
        }
    }

    /// Returns the operation that gives the same result where this one stands, and may stand anywhere.
    pub(crate) fn wrapping(self) -> Op {
        match self {
            Op::Binary(Binary::Add) => Op::Binary(Binary::WrappingAdd),
            Op::Binary(Binary::Subtract) => Op::Binary(Binary::WrappingSubtract),
            Op::Binary(Binary::Multiply) => Op::Binary(Binary::WrappingMultiply),
            Op::Unsigned(operator @ (Binary::Divide | Binary::Remainder)) => Op::Binary(operator),
            Op::Overflows(operator, _) => Op::Overflows(operator, Sign::Unknown),
            other => other,
        }
    }

    /// Returns whether the result is decided by the operands, and by the location that it [reads](Op::reads).
    pub(crate) fn is_pure(self) -> bool {
        self.is_arithmetic()
            || self.reads().is_some()
            || matches!(self, Op::Binary(_) | Op::Unsigned(_) | Op::IsA(_) | Op::Header(..) | Op::Item(..))
            || matches!(self, Op::RecordTag | Op::TextsAreEqual | Op::CompareTexts)
    }

    /// Returns whether the operation can be left out if nothing uses its result.
    pub(crate) fn is_removable(self) -> bool {
        self.is_pure() || matches!(self, Op::IsUnique(..) | Op::Result(_) | Op::Read(..) | Op::IsTooDeep)
    }

    pub(crate) fn reads(self) -> Option<Location> {
        match self {
            Op::Load(Access { location, .. }) | Op::MapLength(location) | Op::Find(Keys { table: location, .. }) => {
                Some(location)
            }
            Op::IsUnique(counts, _) => counts,
            _ => None,
        }
    }

    /// A release changes no location, since an object that was unique stays so.
    pub(crate) fn writes(self) -> Locations {
        match self {
            Op::Store(access) | Op::WriteBack(access) => access.location.into(),
            Op::Retain(counts) | Op::Call(_, counts) => counts,
            Op::FindOrAdd(keys, counts) => counts.with(keys.table),
            _ => Locations::NONE,
        }
    }
}
