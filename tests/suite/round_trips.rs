//! Every writer against its reader, on seeded random entries.

use offloadkit_core::format::{Named, archive, ccob, object_bundle, plain, text};
use offloadkit_core::storage::{Bytes, join};

use crate::support::make::read_all;
use crate::support::{AMD, fixture};

#[test]
fn what_is_written_reads_back() {
    let mut random = fastrand::Rng::with_seed(3);
    let fragments: [&[u8]; 6] = [
        b"CCOB",
        b"__CLANG_OFFLOAD_BUNDLE__",
        b"\r\n",
        b"\n",
        b"\0",
        b"some code ",
    ];
    for round in 0..200 {
        let expected: Vec<(String, Vec<u8>)> = (0..random.usize(1..6))
            .map(|index| {
                let length = random.choice([0, 1, 5, 3000]).unwrap();
                (
                    format!("gfx90{index}"),
                    (0..length)
                        .flat_map(|_| random.choice(fragments).unwrap())
                        .copied()
                        .collect(),
                )
            })
            .collect();
        let ids: Vec<String> = expected
            .iter()
            .map(|(target, _)| format!("hip-{AMD}-{target}"))
            .collect();
        let entries: Vec<Named> = ids
            .iter()
            .zip(&expected)
            .map(|(id, (_, bytes))| Named {
                name: id.as_bytes(),
                content: bytes.clone().into(),
            })
            .collect();

        let binary = plain::write(&entries, random.u64(1..5000).try_into().unwrap()).unwrap();
        let text = text::write(&entries, random.choice(["//", "#", ";"]).unwrap());
        let version = random
            .choice([ccob::Version::Two, ccob::Version::Three])
            .unwrap();
        let compressed = [&binary, &text].map(|pieces| {
            vec![ccob::write(pieces, version, random.i32(-3..6), ccob::Threads::All).unwrap()]
        });
        let objects = ["tiny.o", "tiny.obj"]
            .map(|host| object_bundle::write(&fixture(host).into(), |_| false, &entries).unwrap());
        for pieces in [binary, text].into_iter().chain(compressed).chain(objects) {
            let file: Bytes = join(&pieces).unwrap();
            let name = "n".repeat(random.usize(1..40));
            let archived = join(
                &archive::write(&[Named {
                    name: name.as_bytes(),
                    content: file.clone(),
                }])
                .unwrap(),
            )
            .unwrap();
            assert!(
                read_all(&file).unwrap() == expected && read_all(&archived).unwrap() == expected,
                "round {round}"
            );
            assert_eq!(archive::read(&archived).unwrap()[0].name, name.as_bytes());
        }
    }
}

#[test]
fn a_bundle_large_enough_for_several_threads_reads_back() {
    let code: Vec<u8> = (0..3_000_000u32).flat_map(u32::to_le_bytes).collect();
    let id = format!("hip-{AMD}-gfx90a");
    let pieces = plain::write(
        &[Named {
            name: id.as_bytes(),
            content: code.clone().into(),
        }],
        4096.try_into().unwrap(),
    )
    .unwrap();
    let compressed = ccob::write(&pieces, ccob::Version::Three, 1, ccob::Threads::All).unwrap();
    assert!(read_all(&compressed).unwrap() == [("gfx90a".into(), code)]);
}
