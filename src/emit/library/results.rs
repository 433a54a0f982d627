//! Groups the results of entry points as an ABI wants them. Their components stay as they are.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Abi;
use crate::ir::*;

type Types = IndexMap<String, OpaqueType>;

pub fn adapt(program: &mut Program, abi: Abi) {
    let mut types: Types = program.opaque_types.drain(..).map(|ty| (ty.name.clone(), ty)).collect();
    for Entry { signature: Signature { results, .. }, .. } in &mut program.entries {
        match (abi, &results[..]) {
            (Abi::Old, [result]) => *results = unpack(result, &types).unwrap_or_else(|| results.clone()),
            (Abi::Old, _) | (Abi::New, [_]) => {}
            (Abi::New, _) => *results = vec![pack(results, &mut types)],
        }
    }
    program.opaque_types = types.into_values().collect();
}

/// A tuple that the program has named stays whole, as it did for Futhark.
fn unpack(result: &Port, types: &Types) -> Option<Vec<Port>> {
    let PortType::Opaque(name) = &result.ty else { return None };
    let OpaqueForm::Record { fields } = &types[name].form else { return None };
    let is_tuple = name.starts_with('(') && fields.iter().enumerate().all(|(at, field)| field.name == at.to_string());
    is_tuple.then(|| fields.iter().map(|field| Port { ty: field.ty.clone(), ..result.clone() }).collect())
}

fn pack(results: &[Port], types: &mut Types) -> Port {
    let components = results.iter().flat_map(|result| match &result.ty {
        PortType::Plain(ty) => std::slice::from_ref(ty),
        PortType::Opaque(name) => &types[name].components,
    });
    let fields = results.iter().enumerate().map(|(at, result)| Field { name: at.to_string(), ty: result.ty.clone() });
    let mut tuple = OpaqueType {
        name: format!("({})", results.iter().map(|result| &result.ty).join(", ")),
        components: components.copied().collect(),
        form: OpaqueForm::Record { fields: fields.collect() },
    };
    // Older Futhark gives `()` a component that nothing reads. A call starts with its results at zero, so that type serves.
    let is_unit = |ty: &OpaqueType| {
        results.is_empty()
            && ty.form == OpaqueForm::Abstract
            && ty.components == [ValueType { elem: Prim::Bool, rank: 0 }]
    };
    while types.get(&tuple.name).is_some_and(|known| *known != tuple && !is_unit(known)) {
        tuple.name.push('\'');
    }
    let name = tuple.name.clone();
    types.entry(name.clone()).or_insert(tuple);
    let unique = !results.is_empty() && results.iter().all(|result| result.unique);
    Port { name: String::new(), ty: PortType::Opaque(name), unique }
}
