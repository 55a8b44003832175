name: napari-tomoed
display_name: tomoed
categories: ["Image Processing", "IO", "Dataset"]
contributions:
  commands:
    - id: napari-tomoed.simulate
      title: Simulate projections
      python_name: napari_tomoed.plugin.widgets.simulate:SimulatePanel
    - id: napari-tomoed.reconstruct
      title: Reconstruct
      python_name: napari_tomoed.plugin.widgets.reconstruct:ReconstructPanel
    - id: napari-tomoed.design
      title: Design angles
      python_name: napari_tomoed.plugin.widgets.design:DesignPanel
    - id: napari-tomoed.inspect
      title: Inspect
      python_name: napari_tomoed.plugin.widgets.inspecting:InspectPanel
    - id: napari-tomoed.import
      title: Import scan
      python_name: napari_tomoed.plugin.widgets.importing:ImportPanel
    - id: napari-tomoed.open
      title: Open with options
      python_name: napari_tomoed.plugin.widgets.opening:OpenPanel
    - id: napari-tomoed.prepare
      title: Prepare scan
      python_name: napari_tomoed.plugin.widgets.prepare:PreparePanel
    - id: napari-tomoed.get_reader
      title: Open a scan, volume, mesh or design
      python_name: napari_tomoed.plugin.contributions:get_reader
    - id: napari-tomoed.write_image
      title: Save with spacing and geometry
      python_name: napari_tomoed.plugin.contributions:write_image
    - id: napari-tomoed.write_16_bits
      title: 16-bit TIFF, NRRD or VGI, with spacing and value scale
      python_name: napari_tomoed.plugin.contributions:write_16_bits
    - id: napari-tomoed.write_slices
      title: A folder of float TIFF slices
      python_name: napari_tomoed.plugin.contributions:write_slices
    - id: napari-tomoed.write_16_bit_slices
      title: A folder of 16-bit TIFF slices
      python_name: napari_tomoed.plugin.contributions:write_16_bit_slices
    - id: napari-tomoed.write_design
      title: Save a design
      python_name: napari_tomoed.plugin.contributions:write_design
    - id: napari-tomoed.cooling_device
      title: Cooling device
      python_name: napari_tomoed.plugin.contributions:cooling_device
    - id: napari-tomoed.shepp_logan
      title: Shepp-Logan head
      python_name: napari_tomoed.plugin.contributions:shepp_logan
  widgets:
    - command: napari-tomoed.simulate
      display_name: Simulate projections
    - command: napari-tomoed.reconstruct
      display_name: Reconstruct
    - command: napari-tomoed.design
      display_name: Design angles
    - command: napari-tomoed.inspect
      display_name: Inspect
    - command: napari-tomoed.import
      display_name: Import scan
    - command: napari-tomoed.prepare
      display_name: Prepare scan
    - command: napari-tomoed.open
      display_name: Open with options
  readers:
    - command: napari-tomoed.get_reader
      accepts_directories: true
      filename_patterns: [
        "*.xtekct", "*.pca", "*.geom", "*.log", "*.xml", "*.txrm", "*.h5", "*.hdf5", "*.hdf",
        "*.nxs", "*.nx", "*.mat", "*.mrc", "*.map", "*.rec", "*.st", "*.ali", "*.mrcs", "*.tlt",
        "*.rawtlt", "*.nii", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm", "*.ima", "*.tif",
        "*.tiff", "*.npy", "*.zarr", "*.stl", "*.obj", "*.ply", "*.json", "*.nii.gz", "*.txm",
        "*.xrm", "*.nsipro", "*.pcr", "*.vgi", "*.vol", "*.3mf", "*.step", "*.stp", "*geom*.csv",
        "*settings*.txt"
      ]
  writers:
    - command: napari-tomoed.write_image
      display_name: OME-TIFF, OME-Zarr, NRRD or VGI, with spacing and geometry
      layer_types: ["image"]
      filename_extensions: [".tif", ".tiff", ".zarr", ".nrrd", ".vgi"]
    - command: napari-tomoed.write_16_bits
      display_name: 16-bit TIFF, NRRD or VGI, with spacing and value scale
      layer_types: ["image"]
      filename_extensions: [".tif", ".tiff", ".nrrd", ".vgi"]
    - command: napari-tomoed.write_slices
      display_name: A folder of float TIFF slices
      layer_types: ["image"]
      filename_extensions: [".tif"]
    - command: napari-tomoed.write_16_bit_slices
      display_name: A folder of 16-bit TIFF slices
      layer_types: ["image"]
      filename_extensions: [".tif"]
    - command: napari-tomoed.write_design
      display_name: Design or angle list
      layer_types: ["vectors"]
      filename_extensions: [".json", ".csv"]
  sample_data:
    - command: napari-tomoed.cooling_device
      key: cooling-device
      display_name: Cooling device
    - command: napari-tomoed.shepp_logan
      key: shepp-logan
      display_name: Shepp-Logan head
  menus:
    napari/layers/project:
      - command: napari-tomoed.simulate
    napari/layers/transform:
      - command: napari-tomoed.prepare
      - command: napari-tomoed.reconstruct
    napari/layers/measure:
      - command: napari-tomoed.design
      - command: napari-tomoed.inspect
    napari/file/io_utilities:
      - command: napari-tomoed.open
      - command: napari-tomoed.import
  configurations:
    general:
      title: General
      properties:
        backend:
          type: string
          title: Back end
          description: The kernels that new widgets start with
          enum: ["auto", "tomosipo", "cuda", "astra", "cpu"]
          default: auto
        live_previews:
          type: boolean
          title: Live previews
          description: Show the volume or the weights while a job runs
          default: true
