//! The indexes by which the parts of a program refer to one another.

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Adds an item to the table that this kind of index is for.
            pub fn push<T>(items: &mut Vec<T>, item: T) -> $id {
                items.push(item);
                $id(items.len() as u32 - 1)
            }
        }
    )*};
}

ids! {
    FunctionId;
    BlockId;
    /// A register holds one value, of any number of words. It may be written more than once.
    Reg;
    TypeId;
    SiteId;
}
