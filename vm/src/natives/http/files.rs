//! The natives behind `http.file`.

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::ServedFile;
use kl_runtime::io::reader::AnyReader;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::Handle;

use crate::abi::{AsyncResult, HandleType, Name, NativeCall, Utf8, natives, wait, wait_for};

impl HandleType for ServedFile {
    const NAME: &str = "ServedFile";
    const CONNECTS_TASKS: bool = false;
}

natives!(
    #[native("http.open_served_file", finish = finish_future)]
    fn open(
        worker: &mut Worker,
        call: &NativeCall,
        root: Name<'_>,
        path: Name<'_>,
    ) -> AsyncResult<Option<Handle<ServedFile>>> {
        let opening = ServedFile::open(worker.io().network(), root.into(), path.into());
        wait_for(worker, call, &(root, path), async { Ok(opening.await?.map(Handle::new)) })
    }

    #[native("http.ServedFile._describe")]
    fn describe(file: &Handle<ServedFile>) -> Fallible<(i64, Utf8, Utf8, bool)> {
        Ok((file.size as i64, Utf8::new(file.modified_text())?, Utf8::new(&file.tag)?, file.is_index))
    }

    #[native("http.ServedFile._is_modified_since")]
    fn is_modified_since(file: &Handle<ServedFile>, date: &str) -> Option<bool> {
        file.is_modified_since(date)
    }

    #[native("http.ServedFile._range", finish = finish_future)]
    fn range(
        worker: &mut Worker,
        call: &NativeCall,
        file: &Handle<ServedFile>,
        from: i64,
        count: i64,
    ) -> AsyncResult<Handle<AnyReader>> {
        let file = file.clone();
        wait(worker, call, async move { file.range(from, count as u64).await.map(Handle::new) })
    }
);
