- id: dryfit-check
  name: dryfit check
  description: Fail if Karpenter would leave pods without a node, or launch nodes in a loop.
  entry: dryfit check
  language: python
  # A scenario is all of its manifests, not only the changed ones, so `args` names them.
  pass_filenames: false
  args: [.]
  files: \.(ya?ml|json)$
