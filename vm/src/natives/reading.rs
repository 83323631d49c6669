//! The methods that read, which are the same for every handle that has a reader.

/// Defines a module whose `NATIVES` are the reading methods of one type of handle.
macro_rules! reading_methods {
    ($module:ident, $prefix:literal, $type:ty, $reader:expr) => {
        pub(super) mod $module {
            use kl_runtime::io::reader::ReadMode;
            use kl_runtime::scheduler::Worker;
            use kl_runtime::task::future::finish_future;
            use kl_runtime::value::{Handle, Text};

            use crate::abi::{AsyncResult, NativeCall, Utf8, byte_count, natives, read};

            type Owner = Handle<$type>;

            natives!(
                #[native(concat!($prefix, ".read"), finish = finish_future)]
                fn read_some(worker: &mut Worker, call: &NativeCall, owner: &Owner, max: i64) -> AsyncResult<Text> {
                    read(worker, call, owner, $reader, ReadMode::UpTo(byte_count(max)?))
                }

                #[native(concat!($prefix, ".read_exact"), finish = finish_future)]
                fn read_exact(worker: &mut Worker, call: &NativeCall, owner: &Owner, count: i64) -> AsyncResult<Text> {
                    read(worker, call, owner, $reader, ReadMode::Exactly(byte_count(count)?))
                }

                #[native(concat!($prefix, ".read_line"), finish = finish_future)]
                fn read_line(worker: &mut Worker, call: &NativeCall, owner: &Owner) -> AsyncResult<Option<Utf8>> {
                    read(worker, call, owner, $reader, ReadMode::Line)
                }

                #[native(concat!($prefix, ".read_line_bytes"), finish = finish_future)]
                fn read_line_bytes(
                    worker: &mut Worker,
                    call: &NativeCall,
                    owner: &Owner,
                    max: i64,
                ) -> AsyncResult<Option<Text>> {
                    read(worker, call, owner, $reader, ReadMode::LineBytes(byte_count(max)?))
                }

                #[native(concat!($prefix, ".read_all"), finish = finish_future)]
                fn read_all(worker: &mut Worker, call: &NativeCall, owner: &Owner) -> AsyncResult<Utf8> {
                    read(worker, call, owner, $reader, ReadMode::Rest)
                }

                #[native(concat!($prefix, ".read_all_bytes"), finish = finish_future)]
                fn read_all_bytes(worker: &mut Worker, call: &NativeCall, owner: &Owner) -> AsyncResult<Text> {
                    read(worker, call, owner, $reader, ReadMode::RestBytes)
                }
            );
        }
    };
}

reading_methods!(any, "io.Reader", kl_runtime::io::reader::AnyReader, |reader| &***reader);
reading_methods!(child, "os.Child", kl_runtime::io::child::Child, |child| child.reader());
reading_methods!(connection, "net.Conn", kl_runtime::io::net::Connection, |conn| conn.reader());
reading_methods!(file, "fs.File", kl_runtime::io::reader::Reader<kl_runtime::io::File>, |file| &**file);
