//! Values that belong to no store, so that runs can be compared.

use anyhow::{Context, Result};
use wasmtime::{AsContext, AsContextMut, ExternRef, Val, ValType};

/// Floats are kept as their bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    Null,
    Extern(u32),
    /// A function or an exception.
    Opaque,
}

impl Value {
    pub fn of(store: impl AsContext, val: &Val) -> Self {
        match *val {
            Val::I32(value) => Self::I32(value),
            Val::I64(value) => Self::I64(value),
            Val::F32(bits) => Self::F32(bits),
            Val::F64(bits) => Self::F64(bits),
            Val::V128(bits) => Self::V128(bits.as_u128()),
            Val::ExternRef(Some(reference)) => {
                let data = reference.data(store.as_context()).ok().flatten();
                data.and_then(|data| data.downcast_ref().copied()).map_or(Self::Opaque, Self::Extern)
            }
            _ if val.ref_().is_some_and(|reference| reference.is_null()) => Self::Null,
            _ => Self::Opaque,
        }
    }

    pub fn to_val(self, store: impl AsContextMut, ty: &ValType) -> Result<Val> {
        Ok(match self {
            Self::I32(value) => Val::I32(value),
            Self::I64(value) => Val::I64(value),
            Self::F32(bits) => Val::F32(bits),
            Self::F64(bits) => Val::F64(bits),
            Self::V128(bits) => Val::V128(bits.into()),
            Self::Extern(number) => ExternRef::new(store, number)?.into(),
            Self::Null | Self::Opaque => Val::default_for_ty(ty).context("the type has no null")?,
        })
    }
}
