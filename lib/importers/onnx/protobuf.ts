// The fields of onnx.proto that crashcart reads.
import protobuf from 'protobufjs';

const schema = `
  message Model { optional Graph graph = 7; repeated Entry metadata = 14; }
  message Graph {
    repeated Node nodes = 1; repeated Tensor initializers = 5; repeated Value inputs = 11; repeated Value outputs = 12;
  }
  message Node {
    repeated string inputs = 1; repeated string outputs = 2; optional string operator = 4;
    repeated Attribute attributes = 5;
  }
  message Attribute {
    optional string name = 1; optional string text = 4; optional Tensor tensor = 5;
    repeated float floats = 7; repeated int32 ints = 8; repeated string strings = 9;
  }
  message Tensor {
    optional int32 elementType = 2; repeated float floats = 4; repeated int32 ints = 5; repeated string strings = 6;
    repeated int32 longs = 7; optional string name = 8; optional bytes bytes = 9; repeated Entry external = 13;
  }
  message Entry { optional string key = 1; optional string value = 2; }
  message Value { optional string name = 1; optional Type type = 2; }
  message Type { optional TensorType tensor = 1; }
  message TensorType { optional int32 elementType = 1; optional Shape shape = 2; }
  message Shape { repeated Axis axes = 1; }
  message Axis { optional int32 size = 1; }`;
export const modelType = protobuf.parse(schema).root.lookupType('Model');

export const ELEMENT_TYPES = { float32: 1, int32: 6, int64: 7, string: 8, float64: 11 };

interface ValueLists {
  readonly floats: number[];
  readonly ints: number[];
  readonly strings: string[];
}

interface ConstantTensor extends ValueLists {
  readonly name: string;
  readonly elementType: number;
  readonly longs: number[];
  readonly bytes: Uint8Array;
  readonly external: { key: string; value: string }[];
}

interface Attribute extends ValueLists {
  readonly name: string;
  readonly text?: string;
  readonly tensor?: ConstantTensor | null;
}

export interface GraphNode {
  readonly inputs: string[];
  readonly outputs: string[];
  readonly operator: string;
  readonly attributes: Attribute[];
}

interface GraphValue {
  readonly name: string;
  readonly type?: {
    tensor?: { elementType: number; shape?: { axes: { size: number }[] } | null } | null;
  } | null;
}

export interface Graph {
  readonly nodes: GraphNode[];
  readonly initializers: ConstantTensor[];
  readonly inputs: GraphValue[];
  readonly outputs: GraphValue[];
}

export interface Model {
  readonly graph: Graph;
  readonly metadata: { key: string; value: string }[];
}

export const getAttribute = ({ attributes }: GraphNode, name: string): Attribute =>
  attributes.find((candidate) => candidate.name === name) ?? { name, floats: [], ints: [], strings: [] };

const listValues = ({ strings, ints, floats }: ValueLists): string[] =>
  [...strings, ...ints, ...floats].map(String);

/** Returns the elements of `tensor` as strings. */
export function readTensorValues(tensor: ConstantTensor): string[] {
  if (tensor.bytes.length === 0) return [...listValues(tensor), ...tensor.longs.map(String)];
  const ArrayType =
    {
      [ELEMENT_TYPES.float32]: Float32Array,
      [ELEMENT_TYPES.int32]: Int32Array,
      [ELEMENT_TYPES.int64]: BigInt64Array,
      [ELEMENT_TYPES.float64]: Float64Array,
    }[tensor.elementType] ?? Uint8Array;
  return Array.from<number | bigint, string>(new ArrayType(Uint8Array.from(tensor.bytes).buffer), String);
}

/** Returns the elements, as strings, of the first attribute whose name starts with `prefix`. */
export function readAttributeValues({ attributes }: GraphNode, prefix: string): string[] | undefined {
  const attribute = attributes.find(({ name }) => name.startsWith(prefix));
  return attribute && (attribute.tensor ? readTensorValues(attribute.tensor) : listValues(attribute));
}
