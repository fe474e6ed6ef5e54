//! The export that runs an action.

use std::mem::MaybeUninit;

use offloadkit_comgr::{Action, Data, Output, perform};

use super::abi::*;
use super::convert::FromC;
use super::guard;
use super::objects::{ACTION_INFOS, SETS, SetReference};

include!(concat!(env!("OUT_DIR"), "/versions/action.rs"));

/// Runs an action, and adds its outputs to `result`, which is not cleared first. With logging on,
/// a `LOG` named `comgr.log` is added too, also on failure.
///
/// `UNBUNDLE` gives one output for each input and entry ID, named `INPUT-ID.EXTENSION`, and empty
/// if no entry serves that ID. It decodes no further than it must, and does not check a compressed
/// bundle's hash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amd_comgr_do_action(
    kind: MaybeUninit<amd_comgr_action_kind_t>,
    info: amd_comgr_action_info_t,
    input: amd_comgr_data_set_t,
    result: amd_comgr_data_set_t,
) -> amd_comgr_status_t {
    guard(|| {
        // SAFETY: C passes an integer.
        let action = unsafe { Action::from_c(kind) }?;
        let info = ACTION_INFOS.get(info)?;
        let input = SETS.get(input)?;
        let result = SETS.get(result)?;

        // An action can take seconds, so it works on copies and holds no lock.
        let settings = info.lock().clone();
        let members: Vec<SetReference> = input.lock().members().cloned().collect();
        let inputs: Vec<&Data> = members.iter().map(SetReference::as_ref).collect();
        let outcome = perform(action, &settings, &inputs);

        for output in outcome.outputs {
            let member = match output {
                Output::New(data) => SetReference::to_new(data)?,
                Output::Input(index) => members[index].clone(),
            };
            result.lock().add(member)?;
        }
        outcome.result
    })
}
