version: 1
input: scene.tif
sensor: landsat-etm
stages:
  - detect: {gate: 1.55}
  - inpaint: {method: guided}
  - group_pca: {ir: [B4, B5, B7], visible: [B2, B3], uv: [B1]}
  - refine
  - augment: {basis: full}
  - composite: {output: channels.tif, float: true, compress: deflate}
  - reconstruct: {output: rebuilt.tif, compress: deflate}
save_model: model.json
