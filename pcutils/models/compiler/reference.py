"""Let compiled code pass a named tuple by its address.

numba passes a tuple by value, and counts references to each array in it at every use. A `Block`
has some twenty arrays, so most of the time spent compiling a learner would go on that. A reference
is one pointer, and its fields are read by the same names.
"""

from typing import Any

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload,
    register_model,
)


def reference(record: Any) -> Any:
    """Return a named tuple as it is or, in compiled code, a reference to a copy on the stack.

    The reference must not outlive the function that made it. Its arrays own no memory, so that
    function's caller must keep the originals.
    """
    return record


class Reference(types.Type):
    """The numba type of a reference to a named tuple of type `record`."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"Reference({record})")


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        pointer = manager.lookup(kind.record).get_value_type().as_pointer()
        super().__init__(manager, kind, pointer)


@intrinsic
def _on_stack(typingctx: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(record)(record), emit


# Inlined, so that the stack is that of the caller.
@overload(reference, inline="always", strict=False)
def _compiled_reference(record: Any) -> Any:
    return lambda record: _on_stack(record)  # type: ignore[call-arg]


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:  # type: ignore[override]
        if name not in kind.record.fields:
            return None
        return kind.record[kind.record.fields.index(name)]


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    position = kind.record.fields.index(name)
    field_type = kind.record[position]
    field = builder.load(cgutils.gep_inbounds(builder, pointer, 0, position))
    if not isinstance(field_type, types.Array):
        context.nrt.incref(builder, field_type, field)
        return field
    # Without an owner, an array's references needn't be counted.
    owner = context.data_model_manager[field_type].get_field_position("meminfo")
    return builder.insert_value(field, field.type.elements[owner](None), owner)
