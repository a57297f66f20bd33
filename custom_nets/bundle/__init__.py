"""A model as others receive it: metadata, model card, code, the packed zip and ONNX."""
