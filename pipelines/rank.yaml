# Rate the counties of North Carolina by their mean temperature in each month.
version: 1
input: ../sample_scenes/counties.gpkg
variable: tas
output_dir: ../out/rank
stages:
  - rank: {scene: ../sample_scenes/climate_1999.nc, output: counties.gpkg}
report: report.html
