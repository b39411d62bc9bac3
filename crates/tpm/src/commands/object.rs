//! Making, loading and opening objects.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Call, Output};
use crate::algorithm::id;
use crate::code::{Blame, Code, Result, require};
use crate::handle::{self, ENDORSEMENT, Handles, NULL};
use crate::hash::Hash;
use crate::keygen::{generate, primary_secret};
use crate::object::{Object, Parent, Sensitive, check_parts};
use crate::pcr::Selection;
use crate::public::{Attributes, Kind, Public};
use crate::state::SEED_SIZE;
use crate::ticket::CREATION;
use crate::tpm::{Loaded, Tpm};
use crate::wire::{MAX_SEALED, Reader, Writer, written};
use crate::wrap::{Outer, random};

/// The most bytes in a `TPM2B_PRIVATE`.
const MAX_PRIVATE: usize = 1230;
/// `TPMA_LOCALITY`.
const LOCALITY_ZERO: u8 = 1;

pub fn read_private<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    reader.sized(MAX_PRIVATE)
}

/// `TPM2B_SENSITIVE_CREATE`: a password, and data.
fn read_secrets<'a>(reader: &mut Reader<'a>) -> Result<(&'a [u8], &'a [u8])> {
    reader.nested(|reader| Ok((reader.auth()?, reader.sized(MAX_SEALED)?)))
}

/// The storage key that is the command's first handle.
pub fn parent(tpm: &Tpm, call: &Call) -> Result<Arc<Object>> {
    let is_parent = |key: &Object| key.storage_seed().is_some();
    tpm.object_that(call.handles[0], is_parent, Code::TYPE.handle(1))
}

fn outer<'a>(parent: &Object, name: &'a [u8]) -> Result<Outer<'a>> {
    Outer::new(
        &parent.public,
        parent.storage_seed().ok_or(Code::TYPE)?,
        name,
    )
}

/// The contents of a `TPM2B_PRIVATE` that `parent` can load.
pub fn protect(
    tpm: &mut Tpm,
    parent: &Object,
    public: &Public,
    sensitive: &Sensitive,
) -> Result<Vec<u8>> {
    outer(parent, &public.name())?.wrap(&mut tpm.platform, true, &sensitive.to_bytes(public))
}

/// Makes an object under a key, or else under the hierarchy that is the command's first handle.
fn make(
    tpm: &mut Tpm,
    call: &Call,
    parent: Option<&Object>,
    mut public: Public,
    (auth, data): (&[u8], &[u8]),
) -> Result<Object> {
    (public.check_template(parent.map(|key| &key.public), !data.is_empty())).in_parameter(2)?;
    require(auth.len() <= public.digest_size(), Code::SIZE.parameter(1))?;
    let hierarchy = call.handles[0];
    let seeds = tpm.seeds(hierarchy).clone();
    let (secret, salt) = match (parent, hierarchy) {
        (Some(_), _) => (random(&mut tpm.platform, SEED_SIZE)?, &[][..]),
        // An endorsement key outlives `Clear`, but its children must not.
        (None, ENDORSEMENT) => {
            let root = tpm.platform.endorsement_seed()?;
            let seed = Hash::Sha256.kdfa(&root, b"ENDORSEMENT\0", [&seeds.primary, &[]], SEED_SIZE);
            (primary_secret(&seed, &public, data), &seeds.proof[..])
        }
        (None, _) => (primary_secret(&seeds.primary, &public, data), &[][..]),
    };
    let sensitive = generate(&mut tpm.platform, &mut public, &secret, salt, (auth, data))?;
    let parent = parent.map_or(Parent::Hierarchy(hierarchy), Parent::Key);
    Ok(Object::new(public, Some(sensitive), parent))
}

/// Writes the blob of an object that has just been made.
fn write_private(tpm: &mut Tpm, parent: &Object, object: &Object, out: &mut Output) -> Result {
    let sensitive = object.sensitive.as_ref().ok_or(Code::FAILURE)?;
    out.sized(&protect(tpm, parent, &object.public, sensitive)?);
    Ok(())
}

/// Writes the public area, the creation data, its hash and its ticket.
fn write_creation(
    tpm: &Tpm,
    (object, parent): (&Object, Option<&Object>),
    outside_info: &[u8],
    mut selection: Selection,
    out: &mut Output,
) -> Result {
    let hash = object.public.hash.ok_or(Code::HASH)?;
    let (pcrs, hierarchy) = (tpm.pcr_digest(hash, &mut selection), object.hierarchy);
    let data = written(|data| {
        selection.write(data);
        data.sized(&pcrs).u8(LOCALITY_ZERO);
        match parent {
            Some(key) => (data.u16(Hash::id_or_null(key.public.hash)))
                .sized(&key.name)
                .sized(&key.qualified_name),
            None => (data.u16(id::NULL))
                .sized(&hierarchy.to_be_bytes())
                .sized(&hierarchy.to_be_bytes()),
        };
        data.sized(outside_info);
    });
    let digest = hash.digest(&[&data]);
    out.sized(&object.public.to_bytes())
        .sized(&data)
        .sized(&digest);
    tpm.write_ticket(CREATION, hierarchy, &[&object.name, &digest], out);
    Ok(())
}

/// Loads an object, and starts the output with its handle.
fn admit(tpm: &mut Tpm, object: Object, out: &mut Output) -> Result<Arc<Object>> {
    let object = Arc::new(object);
    out.u32(tpm.load(Loaded::Object(object.clone()))?);
    Ok(object)
}

pub fn create_primary(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (secrets, template) = (call.next(read_secrets)?, call.next(Public::read)?);
    let (outside_info, selection) = (call.next(Reader::data)?, call.last(Selection::read)?);
    tpm.free_slot()?;
    let object = make(tpm, call, None, template, secrets)?;
    let object = admit(tpm, object, out)?;
    write_creation(tpm, (&object, None), outside_info, selection, out)?;
    out.sized(&object.name);
    Ok(())
}

pub fn create(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (secrets, template) = (call.next(read_secrets)?, call.next(Public::read)?);
    let (outside_info, selection) = (call.next(Reader::data)?, call.last(Selection::read)?);
    let parent = parent(tpm, call)?;
    let object = make(tpm, call, Some(&parent), template, secrets)?;
    write_private(tpm, &parent, &object, out)?;
    write_creation(tpm, (&object, Some(&parent)), outside_info, selection, out)
}

pub fn create_loaded(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (secrets, template) = (call.next(read_secrets)?, call.last(Reader::buffer)?);
    tpm.free_slot()?;
    let has_parent = Handles::OBJECT.has(call.handles[0]);
    let parent = has_parent.then(|| parent(tpm, call)).transpose()?;
    let mut reader = Reader(template);
    let template = Public::read_area(&mut reader, false).in_parameter(2)?;
    reader.end().in_parameter(2)?;
    let (object, mut private) = (
        make(tpm, call, parent.as_deref(), template, secrets)?,
        Vec::new(),
    );
    match parent {
        Some(parent) => write_private(tpm, &parent, &object, &mut private)?,
        None => _ = private.sized(&[]),
    }
    let object = admit(tpm, object, out)?;
    out.bytes(&private)
        .sized(&object.public.to_bytes())
        .sized(&object.name);
    Ok(())
}

pub fn load(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (private, public) = (call.next(read_private)?, call.last(Public::read)?);
    tpm.free_slot()?;
    require(!private.is_empty(), Code::SIZE.parameter(1))?;
    let parent = parent(tpm, call)?;
    let plain = outer(&parent, &public.name())?.unwrap(&mut tpm.platform, true, private);
    let plain = plain.in_parameter(1)?;
    let mut reader = Reader(&plain);
    let sensitive = reader.nested(Sensitive::read_area).ok();
    let sensitive = sensitive
        .filter(|_| reader.0.is_empty())
        .ok_or(Code::SENSITIVE)?;
    public.check(Some(&parent.public)).in_parameter(2)?;
    // Only this TPM can have made a blob for a parent that never left it.
    if !parent.public.is(Attributes::FIXED_TPM) {
        check_parts(&mut tpm.platform, (&public, 2), (Some(&sensitive), 1))?;
    }
    let object = Object::new(public, Some(sensitive), Parent::Key(&parent));
    let object = admit(tpm, object, out)?;
    out.sized(&object.name);
    Ok(())
}

pub fn load_external(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (sensitive, public) = (
        call.next(Sensitive::read)?,
        call.next(Public::read_external)?,
    );
    let hierarchy = call.last(handle::read_hierarchy)?;
    tpm.free_slot()?;
    let may_join = tpm.is_enabled(hierarchy) && (sensitive.is_none() || hierarchy == NULL);
    require(may_join, Code::HIERARCHY.parameter(3))?;
    // A key that the caller knows must not look like one that only the TPM does.
    let claims = Attributes::FIXED_TPM | Attributes::FIXED_PARENT | Attributes::RESTRICTED;
    let is_honest = sensitive.is_none() || !public.attributes.intersects(claims);
    require(is_honest, Code::ATTRIBUTES.parameter(2))?;
    match sensitive.is_some() && public.hash.is_some() {
        true => public.check(None).in_parameter(2)?,
        false => public.check_schemes(None).in_parameter(2)?,
    }
    check_parts(&mut tpm.platform, (&public, 2), (sensitive.as_ref(), 1))?;
    let object = Object::new(public, sensitive, Parent::External(hierarchy));
    let object = admit(tpm, object, out)?;
    out.sized(&object.name);
    Ok(())
}

pub fn read_public(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    let object = tpm.object(call.handles[0]).ok_or(Code::SEQUENCE)?;
    out.sized(&object.public.to_bytes());
    out.sized(&object.name).sized(&object.qualified_name);
    Ok(())
}

pub fn unseal(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    call.none()?;
    let is_data = |object: &Object| object.public.kind == Kind::KeyedHash;
    let object = tpm.object_that(call.handles[0], is_data, Code::TYPE.handle(1))?;
    let uses = Attributes::SIGN | Attributes::DECRYPT | Attributes::RESTRICTED;
    let is_key = object.public.attributes.intersects(uses);
    require(!is_key, Code::ATTRIBUTES.handle(1))?;
    out.sized(object.secret()?);
    Ok(())
}

pub fn change_auth(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let auth = call.last(Reader::auth)?;
    let object = tpm.object(call.handles[0]).ok_or(Code::TYPE.handle(1))?;
    require(
        auth.len() <= object.public.digest_size(),
        Code::SIZE.parameter(1),
    )?;
    let is_its_parent = |key: &Object| {
        let as_child = Object::new(object.public.clone(), None, Parent::Key(key));
        key.storage_seed().is_some() && as_child.qualified_name == object.qualified_name
    };
    let parent = tpm.object_that(call.handles[1], is_its_parent, Code::TYPE.handle(2))?;
    let mut sensitive = object.sensitive.clone().ok_or(Code::KEY)?;
    sensitive.auth = auth.to_vec().into();
    out.sized(&protect(tpm, &parent, &object.public, &sensitive)?);
    Ok(())
}
