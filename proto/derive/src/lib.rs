//! `#[derive(Wire)]`. `thunderjar_proto::wire` says what it is for.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Fields, FieldsNamed, Variant, parse_macro_input};

#[proc_macro_derive(Wire)]
pub fn derive(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let DeriveInput { ident, attrs, data, .. } = parse_macro_input!(input as DeriveInput);
    let (name, about) = (ident.to_string(), comment(&attrs));
    let code = match &data {
        Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) => {
            let Record { names, describe, write, read } = Record::of(quote!(Self), fields);
            let write = quote! { let Self { #(#names),* } = self; #write };
            message(&ident, quote!(schema.message(#name, #about, #describe)), write, read)
        }
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => {
            enumeration(&ident, &about, &Vec::from_iter(&data.variants))
        }
        Data::Enum(data) => one_of(&ident, &about, &Vec::from_iter(&data.variants)),
        _ => return quote!(compile_error!("give its fields names");).into(),
    };
    quote! { const _: () = { use ::thunderjar_proto::wire; #code }; }.into()
}

fn comment(attributes: &[Attribute]) -> TokenStream {
    let docs = attributes.iter().filter_map(|attribute| attribute.meta.require_name_value().ok());
    let lines = docs.filter(|doc| doc.path.is_ident("doc")).map(|doc| &doc.value);
    quote!(&[#(#lines),*])
}

/// The code for the fields of a struct or of a variant.
struct Record {
    names: Vec<Ident>,
    describe: TokenStream,
    /// Needs each field in a variable of its name.
    write: TokenStream,
    read: TokenStream,
}

impl Record {
    fn of(path: TokenStream, fields: &FieldsNamed) -> Self {
        let names: Vec<_> = fields.named.iter().filter_map(|field| field.ident.clone()).collect();
        let texts: Vec<_> = names.iter().map(Ident::to_string).collect();
        let types: Vec<_> = fields.named.iter().map(|field| &field.ty).collect();
        let comments = fields.named.iter().map(|field| comment(&field.attrs));
        let numbers: Vec<_> = (1..=names.len() as u32).collect();
        Self {
            describe: quote!(|schema| vec![#(schema.field::<#types>(#texts, #comments)),*]),
            write: quote!(#(wire::Field::write(#names, #numbers, __out);)*),
            read: quote! {
                #(let mut #names = <#types as wire::Field>::Parts::default();)*
                wire::each_field(__bytes, |__number, __kind, __input| match __number {
                    #(#numbers => <#types as wire::Field>::merge(&mut #names, __kind, __input)
                        .map_err(|error| error.within(#texts)),)*
                    _ => Err(wire::WireError::unknown_field(__number)),
                })?;
                Ok(#path { #(#names: <#types as wire::Field>::finish(#names)
                    .map_err(|error| error.within(#texts))?),* })
            },
            names,
        }
    }
}

fn message(
    name: &Ident,
    describe: TokenStream,
    write: TokenStream,
    read: TokenStream,
) -> TokenStream {
    quote! {
        impl wire::Wire for #name {
            fn write_fields(&self, __out: &mut Vec<u8>) { #write }
            fn from_wire(__bytes: &[u8]) -> wire::Read<Self> { #read }
        }
        impl wire::Value for #name {
            fn describe(schema: &mut wire::Schema) -> &'static str { #describe }
            fn write(&self, out: &mut Vec<u8>) {
                wire::delimited(out, |out| wire::Wire::write_fields(self, out));
            }
            fn read(input: &mut &[u8]) -> wire::Read<Self> {
                wire::Wire::from_wire(wire::take_delimited(input)?)
            }
            fn absent() -> wire::Read<Self> { wire::Wire::from_wire(&[]) }
        }
    }
}

fn enumeration(ident: &Ident, about: &TokenStream, variants: &[&Variant]) -> TokenStream {
    let name = ident.to_string();
    let idents: Vec<_> = variants.iter().map(|variant| &variant.ident).collect();
    let texts = idents.iter().map(ToString::to_string);
    let comments = variants.iter().map(|variant| comment(&variant.attrs));
    let numbers: Vec<_> = (1..=variants.len() as u64).collect();
    quote! {
        impl wire::Value for #ident {
            const KIND: wire::WireType = wire::WireType::Varint;
            fn describe(schema: &mut wire::Schema) -> &'static str {
                schema.enumeration(#name, #about, &[#((#texts, #comments)),*])
            }
            fn write(&self, out: &mut Vec<u8>) {
                wire::Value::write(&match self { #(Self::#idents => #numbers),* }, out);
            }
            fn read(input: &mut &[u8]) -> wire::Read<Self> {
                match <u64 as wire::Value>::read(input)? {
                    #(#numbers => Ok(Self::#idents),)*
                    other => Err(wire::WireError::new(format!("{other} is not a known value"))),
                }
            }
        }
    }
}

/// A variant with named fields becomes a message of its own, and one with none `Empty`.
fn one_of(ident: &Ident, about: &TokenStream, variants: &[&Variant]) -> TokenStream {
    let (mut describes, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    for (variant, number) in variants.iter().zip(1u32..) {
        let (tag, comment) = (&variant.ident, comment(&variant.attrs));
        let (text, inner) = (tag.to_string(), format_ident!("{ident}{tag}").to_string());
        let (describe, write, read) = match &variant.fields {
            Fields::Unit => (
                quote!(<() as wire::Value>::describe(schema)),
                quote!(Self::#tag => wire::write_field(&(), #number, __out)),
                quote!(wire::read_field(__kind, __input).map(|()| Self::#tag)),
            ),
            Fields::Unnamed(fields) => {
                let inner = &fields.unnamed;
                (
                    quote!(<#inner as wire::Value>::describe(schema)),
                    quote!(Self::#tag(value) => wire::write_field(value, #number, __out)),
                    quote!(wire::read_field(__kind, __input).map(Self::#tag)),
                )
            }
            Fields::Named(fields) => {
                let Record { names, describe, write, read } =
                    Record::of(quote!(Self::#tag), fields);
                (
                    quote!(schema.message(#inner, &[], #describe)),
                    quote!(Self::#tag { #(#names),* } => wire::write_message(#number, __out, |__out| { #write })),
                    quote!(wire::read_message(__kind, __input).and_then(|__bytes| { #read })),
                )
            }
        };
        describes.push(quote!(wire::FieldShape::choice(#text, #comment, #describe)));
        writes.push(write);
        reads.push(quote!(#number => #read.map_err(|error| error.within(#text))));
    }
    let name = ident.to_string();
    let read = quote! {
        let mut chosen = None;
        wire::each_field(__bytes, |__number, __kind, __input| {
            let value = match __number {
                #(#reads,)*
                _ => Err(wire::WireError::unknown_field(__number)),
            };
            value.map(|value| chosen = Some(value))
        })?;
        chosen.ok_or_else(wire::WireError::missing)
    };
    let describe = quote!(schema.message(#name, #about, |schema| vec![#(#describes),*]));
    message(ident, describe, quote!(match self { #(#writes,)* }), read)
}
