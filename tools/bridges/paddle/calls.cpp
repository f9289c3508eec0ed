// Paddle records each kernel's parameters, and they always come in one order: context, inputs, attributes, outputs.
#include <paddle/phi/core/selected_rows.h>
#include <paddle/phi/core/sparse_coo_tensor.h>
#include <paddle/phi/core/sparse_csr_tensor.h>

#include "operators.h"

namespace {

using phi::DenseTensor;
using phi::SelectedRows;
using phi::SparseCooTensor;
using phi::SparseCsrTensor;
using reader = void (*)(arguments &given, phi::KernelContext *call);

template <typename Tensor>
void input(arguments &given, phi::KernelContext *call) {
  call->EmplaceBackInput(take<const Tensor *>(given));
}

template <typename Tensor>
void optional_input(arguments &given, phi::KernelContext *call) {
  call->EmplaceBackInput(take<const paddle::optional<Tensor> *>(given)->get_ptr());
}

template <typename Tensor>
void inputs(arguments &given, phi::KernelContext *call) {
  const auto *all = take<const std::vector<const Tensor *> *>(given);
  call->EmplaceBackInputs({all->begin(), all->end()});
}

// Paddle looks at the first to tell whether there is a list, so an empty one goes as none.
void optional_inputs(arguments &given, phi::KernelContext *call) {
  const auto *all = take<const paddle::optional<std::vector<const DenseTensor *>> *>(given)->get_ptr();
  if (!all || all->empty()) return call->EmplaceBackInput(nullptr);
  call->EmplaceBackInputs({all->begin(), all->end()});
}

template <typename Tensor>
void output(arguments &given, phi::KernelContext *call) {
  call->EmplaceBackOutput(take<Tensor *>(given));
}

// The vector is passed by value, which for a type with a destructor means by the address of the caller's copy.
void outputs(arguments &given, phi::KernelContext *call) {
  const auto *all = take<const std::vector<DenseTensor *> *>(given);
  call->EmplaceBackOutputs({all->begin(), all->end()});
}

template <typename Type>
void attribute(arguments &given, phi::KernelContext *call) {
  if constexpr (std::is_scalar_v<Type>) {
    call->EmplaceBackAttr(take<Type>(given));
  } else {
    call->EmplaceBackAttr(*take<const Type *>(given));
  }
}

// Strings and arrays of tensors are left to Paddle's own fallback.
reader reader_of(const phi::TensorArgDef &parameter) {
  static const std::pair<std::type_index, reader> readers[] = {
      {typeid(DenseTensor), input<DenseTensor>},
      {typeid(DenseTensor *), output<DenseTensor>},
      {typeid(paddle::optional<DenseTensor>), optional_input<DenseTensor>},
      {typeid(std::vector<const DenseTensor *>), inputs<DenseTensor>},
      {typeid(paddle::optional<std::vector<const DenseTensor *>>), optional_inputs},
      {typeid(std::vector<DenseTensor *>), outputs},
      {typeid(SelectedRows), input<SelectedRows>},
      {typeid(SelectedRows *), output<SelectedRows>},
      {typeid(paddle::optional<SelectedRows>), optional_input<SelectedRows>},
      {typeid(std::vector<const SelectedRows *>), inputs<SelectedRows>},
      {typeid(SparseCooTensor), input<SparseCooTensor>},
      {typeid(SparseCooTensor *), output<SparseCooTensor>},
      {typeid(SparseCsrTensor), input<SparseCsrTensor>},
      {typeid(SparseCsrTensor *), output<SparseCsrTensor>},
      {typeid(std::vector<const phi::TensorBase *>), inputs<phi::TensorBase>},
  };
  for (const auto &[type, read] : readers)
    if (type == parameter.type_index) return read;
  return nullptr;
}

reader reader_of(const phi::AttributeArgDef &parameter) {
  using type = phi::AttributeType;
  static const std::pair<type, reader> readers[] = {
      {type::BOOL, attribute<bool>},
      {type::INT32, attribute<int>},
      {type::INT64, attribute<int64_t>},
      {type::FLOAT32, attribute<float>},
      {type::FLOAT64, attribute<double>},
      {type::STRING, attribute<std::string>},
      {type::BOOLS, attribute<std::vector<bool>>},
      {type::INT32S, attribute<std::vector<int>>},
      {type::INT64S, attribute<std::vector<int64_t>>},
      {type::FLOAT32S, attribute<std::vector<float>>},
      {type::FLOAT64S, attribute<std::vector<double>>},
      {type::STRINGS, attribute<std::vector<std::string>>},
      {type::SCALAR, attribute<phi::Scalar>},
      {type::SCALARS, attribute<std::vector<phi::Scalar>>},
      {type::INT_ARRAY, attribute<phi::IntArray>},
      {type::DATA_TYPE, attribute<phi::DataType>},
      {type::DATA_LAYOUT, attribute<phi::DataLayout>},
  };
  for (const auto &[kind, read] : readers)
    if (kind == parameter.type_index) return read;
  return nullptr;
}

template <typename Visit>
void for_each_reader(const phi::KernelArgsDef &signature, Visit visit) {
  for (const auto &parameter : signature.input_defs()) visit(reader_of(parameter));
  for (const auto &parameter : signature.attribute_defs()) visit(reader_of(parameter));
  for (const auto &parameter : signature.output_defs()) visit(reader_of(parameter));
}

}  // namespace

bool can_read_call(const phi::KernelArgsDef &signature) {
  bool known = true;
  for_each_reader(signature, [&](reader read) { known = known && read; });
  return known;
}

void read_call(const phi::KernelArgsDef &signature, arguments &given, phi::KernelContext *out_call) {
  out_call->SetDeviceContext(take<phi::DeviceContext *>(given));
  for_each_reader(signature, [&](reader read) { read(given, out_call); });
}
